# The programs of the chaos run, which is the tier `chaos` of scripts/test.
if(PORPOISE_SANITIZE)
  return()
endif()

add_executable(
  chaos_worker
  worker/blocks.cpp
  worker/connection.cpp
  worker/crew.cpp
  worker/exchange.cpp
  worker/fabric_work.cpp
  worker/interrupts.cpp
  worker/main.cpp
  worker/messages.cpp
  worker/socket_work.cpp
  worker/verdict.cpp)
target_link_libraries(chaos_worker PRIVATE fmt::fmt porpoise_rig porpoise_settings)

add_library(chaos_plant MODULE plant.cpp)
target_link_libraries(chaos_plant PRIVATE sisci porpoise_settings ${CMAKE_DL_LIBS})

set_target_properties(
  chaos_worker chaos_plant
  PROPERTIES UNITY_BUILD ON
             UNITY_BUILD_BATCH_SIZE 0
             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
