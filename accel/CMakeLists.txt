# The accelerator pool: libporpoise_accel, a node's worker, and the runners that have the drivers.

find_package(OpenCL REQUIRED)

# This part is the network manager's too.
add_library(accel_manifest STATIC format/manifest.cpp)
target_include_directories(accel_manifest PUBLIC include)
target_link_libraries(accel_manifest PUBLIC porpoise_os PRIVATE porpoise_settings)

add_library(accel_format STATIC format/call.cpp format/messages.cpp)
target_link_libraries(accel_format PUBLIC accel_manifest porpoise_local sisci PRIVATE porpoise_settings)

add_library(
  accel_client STATIC
  client/binding.cpp
  client/catalog.cpp
  client/choice.cpp
  client/couriers.cpp
  client/dispatcher.cpp
  client/errand.cpp
  client/inquiry.cpp
  client/lane.cpp
  client/lender.cpp
  client/memory.cpp)
target_link_libraries(accel_client PUBLIC accel_format PRIVATE porpoise_settings)

add_library(porpoise_accel SHARED client/pool.cpp)
add_library(Porpoise::accel ALIAS porpoise_accel)
target_include_directories(porpoise_accel PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(porpoise_accel PUBLIC sisci PRIVATE accel_client porpoise_settings)
# nodelete keeps our threads' code mapped.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/client/libporpoise_accel.map)
target_link_options(porpoise_accel PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(
  porpoise_accel
  PROPERTIES EXPORT_NAME accel
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}
             LINK_DEPENDS ${exports})

add_library(
  accel_worker STATIC
  worker/borrowers.cpp
  worker/device.cpp
  worker/fair_queue.cpp
  worker/lane.cpp
  worker/line.cpp
  worker/manager_line.cpp
  worker/runner.cpp
  worker/stock.cpp
  worker/worker.cpp)
target_link_libraries(accel_worker PUBLIC accel_format control_basics control_log control_sha256
                      PRIVATE porpoise_settings)

add_executable(accel-worker worker/main.cpp)
target_link_libraries(accel-worker PRIVATE accel_worker porpoise_settings)
add_dependencies(accel-worker accel-runner)

add_executable(accel-runner runner/lane.cpp runner/main.cpp runner/opencl.cpp)
target_link_libraries(accel-runner PRIVATE accel_format control_basics porpoise_settings OpenCL::OpenCL)

set_target_properties(
  accel-worker accel-runner
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/porpoise INSTALL_RPATH "$ORIGIN/..")

# No byte of a request's data passes through this code, and it takes long to optimise.
foreach(target accel_format accel_client accel_worker accel-runner)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${target} PRIVATE -O1)
endforeach()
