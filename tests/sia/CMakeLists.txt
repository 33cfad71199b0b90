# The other tests here are the tiers sia, sia-guests and distributions of scripts/test.
if(NOT TARGET setup_shared)
  return()
endif()

porpoise_test(
  sia_test
  SOURCES addresses_test.cpp
  LIBRARIES setup_shared)
