include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)

porpoise_test(sockets_test SOURCES flow_test.cpp rules_test.cpp stream_test.cpp LIBRARIES sockets_broker)

# A sanitizer's runtime wraps the same functions and signals, and must be loaded first.
if(PORPOISE_SANITIZE)
  return()
endif()

set(scenario_files
    scenarios/bypasses.c
    scenarios/data.c
    scenarios/datagram_data.c
    scenarios/datagram_processes.c
    scenarios/datagram_readiness.c
    scenarios/descriptors.c
    scenarios/model.c
    scenarios/processes.c
    scenarios/readiness.c
    scenarios/setting_up.c
    scenarios/signals.c)

function(socket_program name)
  add_executable(${name} ${ARGN})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE porpoise_settings Threads::Threads)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
                                           UNITY_BUILD OFF)
endfunction()

socket_program(socket_scenario scenarios/harness.c scenarios/datagram_harness.c ${scenario_files})
socket_program(checked_datagrams programs/checked_datagrams.c)
socket_program(checked_stream programs/checked_stream.c)
socket_program(static_echo programs/static_echo.c)
target_link_options(static_echo PRIVATE -static)

add_library(early_library MODULE programs/early_library.c)
target_link_libraries(early_library PRIVATE porpoise_settings)
set_target_properties(early_library PROPERTIES C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY
                                                                           ${PROJECT_BINARY_DIR}/tests/bin)

set(environment PORPOISE_BUILD=${PROJECT_BINARY_DIR})
find_program(PORPOISE_PYTHON python3 HINTS /usr/bin REQUIRED)
foreach(file IN LISTS scenario_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(STRINGS ${file} lines REGEX "^SCENARIO\\(")
  string(REGEX MATCHALL "SCENARIO\\([a-z0-9_]+" names "${lines}")
  list(TRANSFORM names REPLACE "SCENARIO\\(" "")
  foreach(name IN LISTS names)
    add_test(NAME SocketScenario.${name} COMMAND ${PORPOISE_PYTHON} -B
                                                 ${CMAKE_CURRENT_SOURCE_DIR}/scenario_test.py)
    set_tests_properties(
      SocketScenario.${name} PROPERTIES ENVIRONMENT "${environment};SCENARIO=${name}" LABELS
                                        supersockets SKIP_REGULAR_EXPRESSION "OK \\(skipped=1\\)")
  endforeach()
endforeach()

foreach(file command_test.py datagram_test.py fault_test.py namespace_test.py)
  porpoise_add_python_tests(${file} ENVIRONMENT ${environment} LABELS supersockets)
endforeach()
