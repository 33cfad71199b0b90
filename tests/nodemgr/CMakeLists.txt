porpoise_test(
  nodemgr_test
  SOURCES malformed_test.cpp memory_pool_test.cpp
  LIBRARIES nodemgr_core porpoise_rig)
