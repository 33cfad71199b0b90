# SuperSockets: the preload library, and what it shares with the broker in nodemgr/.

add_library(
  sockets_common STATIC
  endpoint.cpp
  flow/reader.cpp
  flow/ring.cpp
  flow/writer.cpp
  reason.cpp
  rules.cpp
  stream/handover.cpp
  stream/reader.cpp
  stream/running_sum.cpp
  stream/tcp.cpp
  stream/writer.cpp
  subnet.cpp
  wire.cpp)
target_link_libraries(sockets_common PUBLIC sisci_ring PRIVATE porpoise_settings)
set_target_properties(sockets_common PROPERTIES UNITY_BUILD OFF) # As for sisci_ring.

add_library(
  supersockets SHARED
  preload/await.cpp
  preload/bells.cpp
  preload/broker_link.cpp
  preload/calls/bypasses.cpp
  preload/calls/handlers.cpp
  preload/calls/lifetime.cpp
  preload/calls/options.cpp
  preload/calls/programs.cpp
  preload/calls/reading.cpp
  preload/calls/system_call.cpp
  preload/calls/waiting.cpp
  preload/calls/writing.cpp
  preload/datagram_calls.cpp
  preload/datagram_offers.cpp
  preload/datagram_receiving.cpp
  preload/datagram_sending.cpp
  preload/datagram_socket.cpp
  preload/demotion.cpp
  preload/descriptors.cpp
  preload/epoll_set.cpp
  preload/epolling.cpp
  preload/flows.cpp
  preload/fork.cpp
  preload/heap.cpp
  preload/lease.cpp
  preload/lock.cpp
  preload/mail.cpp
  preload/obstacles.cpp
  preload/offer_pace.cpp
  preload/polling.cpp
  preload/private_fd.cpp
  preload/process.cpp
  preload/promotion.cpp
  preload/readiness.cpp
  preload/receive.cpp
  preload/registrations.cpp
  preload/send.cpp
  preload/settings.cpp
  preload/share.cpp
  preload/signals.cpp
  preload/socket.cpp
  preload/stream_socket.cpp
  preload/transfer.cpp
  preload/udp.cpp)
target_link_libraries(supersockets PRIVATE sockets_common porpoise_settings)
# One unit, so that a call's short way through many files is inlined.
set_target_properties(supersockets PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 LINK_DEPENDS
                                              ${CMAKE_CURRENT_SOURCE_DIR}/libsupersockets.map)
# Fortified headers would turn the stand-ins' own calls into one another.
target_compile_options(supersockets PRIVATE -U_FORTIFY_SOURCE -fno-plt)
# It goes into programs that have another libstdc++, or none, and must bring in no other library.
if(NOT PORPOISE_SANITIZE)
  target_link_options(supersockets PRIVATE -static-libstdc++)
endif()
target_link_options(
  supersockets PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libsupersockets.map LINKER:--exclude-libs,ALL
  LINKER:--as-needed LINKER:--gc-sections LINKER:-z,now LINKER:-z,nodelete LINKER:-z,defs
  LINKER:-Bsymbolic)

if(PORPOISE_TOOLS)
  configure_file(dis_ssocks_run ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/dis_ssocks_run COPYONLY)
endif()
