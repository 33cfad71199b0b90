# A sanitized library cannot be loaded by the plain programs that these tests build.
if(PORPOISE_SANITIZE OR NOT PORPOISE_TOOLS)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)
porpoise_add_python_tests(package_test.py ENVIRONMENT "PORPOISE_BUILD_DIR=${PROJECT_BINARY_DIR}")
porpoise_add_python_tests(c_package_test.py ENVIRONMENT "PORPOISE_BUILD_DIR=${PROJECT_BINARY_DIR}")

# Never built here: it gives the linter these programs' flags.
add_library(package_programs OBJECT EXCLUDE_FROM_ALL c/look_up.c c/loopback.c)
target_link_libraries(package_programs PRIVATE porpoise_headers)
