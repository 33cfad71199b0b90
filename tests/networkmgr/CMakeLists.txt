find_package(nlohmann_json REQUIRED)

porpoise_test(
  cli_test
  SOURCES adapters_test.cpp discovery_test.cpp local_test.cpp report_test.cpp
  LIBRARIES control_pci porpoise_rig nlohmann_json::nlohmann_json)

porpoise_tell_release(local_test.cpp report_test.cpp)

porpoise_test(
  networkmgr_test
  SOURCES assessment_test.cpp config_test.cpp
  LIBRARIES networkmgr_watch)

add_executable(checked_channel checked_channel.cpp)
target_link_libraries(checked_channel PRIVATE fmt::fmt porpoise_rig)
add_executable(impostor impostor.cpp)
target_link_libraries(impostor PRIVATE nodemgr_core)
add_executable(try_connect try_connect.cpp)
target_link_libraries(try_connect PRIVATE sisci)
foreach(name checked_channel impostor try_connect)
  target_link_libraries(${name} PRIVATE porpoise_settings)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

foreach(file certificate_test.py diagnosis_test.py local_manager_test.py operation_test.py)
  porpoise_add_python_tests(${file} ENVIRONMENT PORPOISE_BUILD=${PROJECT_BINARY_DIR} LABELS
                            networkmgr)
endforeach()
