cmake_minimum_required(VERSION 3.25)
project(
  Porpoise
  VERSION 0.1.0
  DESCRIPTION "A shared-memory cluster interconnect stack"
  LANGUAGES C CXX)

option(PORPOISE_TESTS "Build the tests" OFF)
option(PORPOISE_TOOLS "Build the daemons and the CLI" ${PROJECT_IS_TOP_LEVEL})
option(PORPOISE_EXAMPLES "Build the examples" ${PORPOISE_TOOLS})
option(PORPOISE_WERROR "Treat warnings as errors" OFF)
set(PORPOISE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)

add_subdirectory(sisci)
add_subdirectory(supersockets)
if(PORPOISE_TOOLS)
  add_subdirectory(proto)
  add_subdirectory(control)
  add_subdirectory(nodemgr)
  add_subdirectory(netif)
  add_subdirectory(provider)
  add_subdirectory(accel)
  add_subdirectory(bench)
  add_subdirectory(networkmgr)
endif()
if(PORPOISE_TOOLS AND PROJECT_IS_TOP_LEVEL AND NOT PORPOISE_SANITIZE)
  add_subdirectory(sia)
endif()
if(PORPOISE_EXAMPLES)
  add_subdirectory(examples)
endif()
if(PORPOISE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/Package.cmake)
