include_guard()

# porpoise_add_python_tests(FILE [PROPERTY VALUE]...)
# Makes each test_* method in a unittest file a CTest test called Class.method.
function(porpoise_add_python_tests file)
  find_program(PORPOISE_PYTHON python3 HINTS /usr/bin REQUIRED)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(STRINGS ${file} lines REGEX "^class |^    def test_")
  foreach(line IN LISTS lines)
    if(line MATCHES "^class ([A-Za-z0-9]+)")
      set(class ${CMAKE_MATCH_1})
    elseif(line MATCHES "def test_([a-z0-9_]+)")
      set(name ${class}.${CMAKE_MATCH_1})
      add_test(NAME ${name} COMMAND ${PORPOISE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${file}
                                    ${class}.test_${CMAKE_MATCH_1})
      set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "OK \\(skipped=1\\)" ${ARGN})
    endif()
  endforeach()
endfunction()
