porpoise_test(
  system_test
  SOURCES
    bad_input_test.cpp
    deployment_test.cpp
    distant_managers_test.cpp
    exhaustion_test.cpp
    manager_fault_test.cpp
    program_fault_test.cpp
    small_guest_test.cpp
    workload.cpp
  LIBRARIES porpoise_rig)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scripts ${PROJECT_BINARY_DIR}/tests/project_scripts SYMBOLIC)

# A program of its own, because it replaces malloc.
porpoise_test(
  real_time_test
  SOURCES disturbance.cpp real_time_test.cpp
  LIBRARIES porpoise_rig)

# A sanitizer cannot run under a cap on memory.
if(NOT PORPOISE_SANITIZE)
  include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)
  porpoise_add_python_tests(limits_test.py ENVIRONMENT PORPOISE_BUILD=${PROJECT_BINARY_DIR} LABELS
                            system)
endif()
