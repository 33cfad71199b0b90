porpoise_test(
  nodemgr_test
  SOURCES flood_test.cpp malformed_test.cpp memory_pool_test.cpp
  LIBRARIES nodemgr_core porpoise_rig sockets_common)
