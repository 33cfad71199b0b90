# A user's project, built against an installed Porpoise.
cmake_minimum_required(VERSION 3.25)
project(Hello CXX)

find_package(Porpoise 0.1 REQUIRED)
add_executable(hello ../../../examples/hello.cpp)
target_link_libraries(hello PRIVATE Porpoise::sisci)
