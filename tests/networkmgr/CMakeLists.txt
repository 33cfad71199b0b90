find_package(nlohmann_json REQUIRED)

porpoise_test(
  cli_test
  SOURCES local_test.cpp report_test.cpp
  LIBRARIES porpoise_rig nlohmann_json::nlohmann_json)
