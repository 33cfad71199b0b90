find_package(nlohmann_json REQUIRED)

add_library(
  porpoise_rig STATIC
  cluster.cpp
  expect.cpp
  files.cpp
  hosts.cpp
  pattern.cpp
  peer.cpp
  peer_link.cpp
  peer_main.cpp
  process.cpp
  procfs.cpp
  steps.cpp
  traffic.cpp
  wait.cpp
  wire.cpp)
target_link_libraries(
  porpoise_rig
  PUBLIC sisci GTest::gmock Threads::Threads
  PRIVATE porpoise_local porpoise_settings nlohmann_json::nlohmann_json)

porpoise_test(
  rig_test
  SOURCES rig_test.cpp
  LIBRARIES porpoise_rig)
