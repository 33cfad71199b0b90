# A user's project, built against an installed Porpoise, or one from the git URL in FETCH_FROM.
cmake_minimum_required(VERSION 3.25)
project(Hello CXX)

if(FETCH_FROM)
  include(FetchContent)
  FetchContent_Declare(Porpoise GIT_REPOSITORY ${FETCH_FROM} GIT_TAG main)
  FetchContent_MakeAvailable(Porpoise)
else()
  find_package(Porpoise 0.1 REQUIRED)
endif()
add_executable(hello ../../../examples/hello.cpp)
target_link_libraries(hello PRIVATE Porpoise::sisci)

if(TARGET Porpoise::accel)
  add_executable(vector_add EXCLUDE_FROM_ALL ../../../examples/accel/vector_add.cpp)
  target_link_libraries(vector_add PRIVATE Porpoise::accel)
endif()
