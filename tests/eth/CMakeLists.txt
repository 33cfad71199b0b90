find_package(rapidcheck REQUIRED)

porpoise_test(
  eth_test
  SOURCES frame_test.cpp simulation_test.cpp stream_test.cpp
  LIBRARIES sisci_eth rapidcheck)
set_target_properties(eth_test PROPERTIES UNITY_BUILD ON)
