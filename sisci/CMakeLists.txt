# libsisci, and the lower layers that the daemons and tools share with it.

add_library(porpoise_headers INTERFACE)
target_include_directories(porpoise_headers INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_link_libraries(porpoise_headers INTERFACE tl::expected)

add_library(
  porpoise_os STATIC
  os/address_space.cpp
  os/barrier.cpp
  os/biased_lock.cpp
  os/doorbell.cpp
  os/event_loop.cpp
  os/failure.cpp
  os/fork.cpp
  os/host_memory.cpp
  os/parse.cpp
  os/region.cpp
  os/release.cpp
  os/standstill.cpp
  os/text.cpp
  os/thread.cpp
  os/unix_socket.cpp)
target_link_libraries(
  porpoise_os
  PUBLIC porpoise_headers fmt::fmt Threads::Threads
  PRIVATE porpoise_settings)

porpoise_tell_release(os/release.cpp)

add_library(porpoise_local STATIC local/basics.cpp local/blocking_client.cpp local/connection_end.cpp
                                  local/message_socket.cpp local/messages.cpp local/runtime_dir.cpp)
target_link_libraries(porpoise_local PUBLIC porpoise_os PRIVATE porpoise_settings)

# The data path, which needs no session.
add_library(
  sisci_ring STATIC
  copy/copier.cpp
  copy/kernels.cpp
  fabric/window.cpp
  ring/checksum.cpp
  ring/path.cpp
  ring/receiver.cpp
  ring/sender.cpp
  ring/wake.cpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(sisci_ring PRIVATE ring/hash_avx2.cpp)
  set_source_files_properties(ring/hash_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
target_link_libraries(sisci_ring PUBLIC porpoise_os PRIVATE porpoise_settings)

# The preload library takes only those of their files that need no other library.
set_target_properties(porpoise_os sisci_ring PROPERTIES UNITY_BUILD OFF)

# The eth fabric's protocol and sockets, which the node manager uses too.
add_library(
  sisci_eth STATIC
  fabric/eth/address.cpp
  fabric/eth/endpoint.cpp
  fabric/eth/engine.cpp
  fabric/eth/eth_connection.cpp
  fabric/eth/line.cpp
  fabric/eth/protocol/batch.cpp
  fabric/eth/protocol/crc32c.cpp
  fabric/eth/protocol/frame.cpp
  fabric/eth/protocol/operations.cpp
  fabric/eth/protocol/outbound.cpp
  fabric/eth/protocol/stream.cpp
  fabric/eth/protocol/target.cpp
  fabric/eth/raw_carrier.cpp
  fabric/eth/tether_record.cpp
  fabric/eth/udp_carrier.cpp)
target_link_libraries(sisci_eth PUBLIC porpoise_local PRIVATE porpoise_settings)
set_target_properties(sisci_eth PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The rest of the library but its list of fabrics, so that tests can link it with a list of their own.
add_library(
  sisci_core STATIC
  channel/channel.cpp
  channel/channel_core.cpp
  channel/duplex.cpp
  channel/handshake.cpp
  channel/listener.cpp
  channel/pathfinder.cpp
  channel/wait_set.cpp
  channel/wait_set_core.cpp
  dma/dma_queue.cpp
  dma/dma_queue_core.cpp
  dma/stripe.cpp
  fabric/eth/eth_fabric.cpp
  fabric/ntb/ntb_connection.cpp
  fabric/ntb/ntb_fabric.cpp
  fabric/shm/shm_fabric.cpp
  interrupt/interrupt.cpp
  interrupt/interrupt_core.cpp
  segment/adopted_memory.cpp
  segment/importers.cpp
  segment/local_segment.cpp
  segment/local_segment_core.cpp
  segment/mapping.cpp
  segment/remote_memory.cpp
  segment/remote_segment.cpp
  segment/remote_segment_core.cpp
  session/callbacks.cpp
  session/entry.cpp
  session/event_queue.cpp
  session/manager_link.cpp
  session/node_names.cpp
  session/session.cpp
  session/session_core.cpp
  session/tether.cpp)
target_link_libraries(sisci_core PUBLIC porpoise_local sisci_eth sisci_ring PRIVATE porpoise_settings)

# The SISCI C API, which is written on the C++ one.
add_library(
  sisci_c STATIC
  c/call.cpp
  c/callback_thread.cpp
  c/copy.cpp
  c/dma.cpp
  c/dma_channel.cpp
  c/dma_queue.cpp
  c/error_text.cpp
  c/handle_table.cpp
  c/library.cpp
  c/local_interrupt.cpp
  c/local_segment.cpp
  c/map.cpp
  c/query.cpp
  c/remote_interrupt.cpp
  c/remote_segment.cpp
  c/segment.cpp
  c/sequence.cpp
  c/timers.cpp
  c/turns.cpp
  c/unsupported.cpp)
target_link_libraries(sisci_c PUBLIC sisci_ring PRIVATE porpoise_settings)

porpoise_compile_apart(
  c/copy.cpp c/dma.cpp c/dma_queue.cpp c/local_interrupt.cpp c/remote_interrupt.cpp
  channel/channel.cpp channel/duplex.cpp dma/dma_queue_core.cpp interrupt/interrupt.cpp
  interrupt/interrupt_core.cpp)

add_library(sisci SHARED fabrics.cpp)
add_library(Porpoise::sisci ALIAS sisci)
target_compile_features(sisci PUBLIC cxx_std_20)
target_include_directories(sisci PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(
  sisci
  PUBLIC tl::expected
  PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,sisci_core,sisci_c> porpoise_settings)
# Binding now keeps symbol look-ups off real-time paths; nodelete keeps our threads' code mapped.
target_link_options(sisci PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libsisci.map
                    LINKER:-z,now LINKER:-z,nodelete LINKER:-Bsymbolic-functions)

# Some programs dlsym() the C functions under the names that the original library gives them.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/sisci_api.h)
file(STRINGS include/sisci_api.h declarations REGEX "^[a-z].* SCI[A-Za-z]+\\(")
string(REGEX MATCHALL " SCI[A-Za-z]+" functions "${declarations}")
list(TRANSFORM functions REPLACE " (.*)"
     "--defsym=_SISCI_PUBLIC_FUNC_ST_\\1=\\1\n--defsym=_SISCI_PUBLIC_FUNC_MT_\\1=\\1\n")
list(JOIN functions "" aliases)
file(CONFIGURE OUTPUT aliases.txt CONTENT "${aliases}")
# Not LINKER:, which for Clang is -Xlinker, after which Clang expands the file itself.
target_link_options(sisci PRIVATE -Wl,@${CMAKE_CURRENT_BINARY_DIR}/aliases.txt)

set_target_properties(
  sisci
  PROPERTIES VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}
             LINK_DEPENDS
             "${CMAKE_CURRENT_SOURCE_DIR}/libsisci.map;${CMAKE_CURRENT_BINARY_DIR}/aliases.txt")
