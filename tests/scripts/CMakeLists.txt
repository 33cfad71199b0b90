# These try the scripts on a toy project and run none of our C++, so sanitizers would add nothing.
if(PORPOISE_SANITIZE)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)
foreach(file IN ITEMS demo_test.py lint_test.py tiers_test.py)
  porpoise_add_python_tests(${file})
endforeach()
