find_package(nlohmann_json REQUIRED)

porpoise_test(
  cli_test
  SOURCES adapters_test.cpp discovery_test.cpp local_test.cpp report_test.cpp
  LIBRARIES nodemgr_pci porpoise_rig nlohmann_json::nlohmann_json)
