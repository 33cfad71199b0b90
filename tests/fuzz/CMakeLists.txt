# The fuzz targets. Every build replays their corpora; the preset `fuzz` also makes the fuzzer.

# The driver's own sources, on a stand-in for the kernel.
set(headers anon_inodes bitfield bits crc32 dma-direction dmaengine eventfd file fs idr io kref mm ntb
            random rwsem sizes slab wait workqueue xarray)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT kernel/linux/${header}.h CONTENT "#include \"tests/fuzz/driver/kernel.h\"\n")
endforeach()
set(driver_sources bell.c connection.c greeting.c link.c mail.c window.c)
list(TRANSFORM driver_sources PREPEND ${PROJECT_SOURCE_DIR}/driver/)
add_library(fuzz_driver STATIC ${driver_sources} driver/bench.c driver/kernel.c)
target_include_directories(fuzz_driver PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/kernel)
target_compile_options(fuzz_driver PRIVATE -fno-strict-aliasing -Wno-format
                                           $<$<C_COMPILER_ID:Clang>:-Wno-c2x-extensions>)
set_target_properties(fuzz_driver PROPERTIES UNITY_BUILD OFF)

# The provider is a module, which nothing can link.
set(provider_sources address_table.cpp fault.cpp ledger.cpp link.cpp link_receive.cpp link_send.cpp matcher.cpp)
list(TRANSFORM provider_sources PREPEND ${PROJECT_SOURCE_DIR}/provider/engine/)

add_library(
  fuzz_targets STATIC
  ../rig/files.cpp
  target.cpp
  targets/accelerators.cpp
  targets/channel_ring.cpp
  targets/configuration.cpp
  targets/datagram_ring.cpp
  targets/driver_handshake.cpp
  targets/eth_frames.cpp
  targets/installer.cpp
  targets/ip_frame.cpp
  targets/live_node.cpp
  targets/local_protocol.cpp
  targets/node_manager.cpp
  targets/provider_end.cpp
  targets/provider_records.cpp
  targets/saved_state.cpp
  targets/socket_broker.cpp
  targets/socket_ring.cpp
  targets/typed_values.cpp
  ${provider_sources}
  ${PROJECT_SOURCE_DIR}/sia/setup/agent/prefix.cpp
  ${PROJECT_SOURCE_DIR}/sia/setup/agent/workshop.cpp
  ${PROJECT_SOURCE_DIR}/sia/setup/lead/addresses.cpp
  ${PROJECT_SOURCE_DIR}/sia/setup/protocol/wire.cpp)
target_link_libraries(fuzz_targets PRIVATE accel_format fuzz_driver netif_formats networkmgr_store nodemgr_core
                                           porpoise_settings porpoise_sim sisci_core sockets_broker)
# Only its headers: libfabric loads libraries that take the signals by which a finding is saved.
target_include_directories(fuzz_targets SYSTEM PRIVATE ${FABRIC_INCLUDE_DIRS})
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 15)

if(PORPOISE_SANITIZE MATCHES "fuzzer")
  add_executable(fuzzer fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_targets porpoise_settings)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

porpoise_test(
  replay_test
  SOURCES replay_test.cpp
  LIBRARIES fuzz_targets)

file(GLOB corpora CONFIGURE_DEPENDS corpus/*.tar.xz)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${corpora})
file(REMOVE_RECURSE ${CMAKE_CURRENT_BINARY_DIR}/corpus)
foreach(corpus IN LISTS corpora)
  file(ARCHIVE_EXTRACT INPUT ${corpus} DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/corpus)
endforeach()
