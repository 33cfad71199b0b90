# The scenarios are an ordinary SISCI program: C, the public headers, and libsisci.
add_executable(
  c_api_scenarios
  harness/check.c
  harness/scenario.c
  harness/steps.c
  harness/tasks.c
  scenarios/access.c
  scenarios/callbacks.c
  scenarios/copies.c
  scenarios/data_interrupts.c
  scenarios/dma.c
  scenarios/dma_version_1.c
  scenarios/events.c
  scenarios/interrupts.c
  scenarios/leniency.c
  scenarios/maps.c
  scenarios/misuse.c
  scenarios/model.c
  scenarios/multicast.c
  scenarios/queries.c
  scenarios/segments.c
  scenarios/sharing.c
  scenarios/startup.c
  scenarios/threads.c
  scenarios/unsupported.c
  scenarios/user_memory.c)
target_compile_definitions(c_api_scenarios PRIVATE _GNU_SOURCE)
target_link_libraries(c_api_scenarios PRIVATE sisci porpoise_settings Threads::Threads)
set_target_properties(c_api_scenarios PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                 ${PROJECT_BINARY_DIR}/tests/bin)

porpoise_test(
  c_api_test
  SOURCES c_api_test.cpp
  LIBRARIES porpoise_rig)
add_dependencies(c_api_test c_api_scenarios)
# CTest lists the cases anew only when the driver has changed.
set_property(TARGET c_api_test PROPERTY LINK_DEPENDS $<TARGET_FILE:c_api_scenarios>)

include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)
porpoise_add_python_tests(coverage_test.py LABELS c_api)
