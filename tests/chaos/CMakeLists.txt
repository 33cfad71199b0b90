# The programs of the chaos run, which is the tier `chaos` of scripts/test.
if(PORPOISE_SANITIZE)
  return()
endif()

add_executable(
  chaos_worker
  worker/blocks.cpp
  worker/connection.cpp
  worker/crew.cpp
  worker/datagrams.cpp
  worker/exchange.cpp
  worker/fabric_work.cpp
  worker/interrupts.cpp
  worker/main.cpp
  worker/messages.cpp
  worker/pool_work.cpp
  worker/socket_work.cpp
  worker/verdict.cpp)
target_link_libraries(chaos_worker PRIVATE fmt::fmt porpoise_accel porpoise_rig porpoise_settings)

find_package(PkgConfig REQUIRED)
pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
  add_executable(chaos_rank rank.cpp worker/verdict.cpp)
  target_compile_definitions(chaos_rank PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(chaos_rank PRIVATE fmt::fmt porpoise_rig porpoise_settings PkgConfig::OPEN_MPI)
  set_target_properties(chaos_rank PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endif()

add_library(chaos_plant MODULE plant.cpp)
target_link_libraries(chaos_plant PRIVATE sisci porpoise_settings ${CMAKE_DL_LIBS})

set_target_properties(
  chaos_worker chaos_plant
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
