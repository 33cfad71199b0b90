# dis_nodemgr, the manager of one node.

find_package(CLI11 REQUIRED)

add_library(nodemgr_base STATIC base/acceptor.cpp base/accounts.cpp)
target_link_libraries(nodemgr_base PUBLIC porpoise_local PRIVATE porpoise_settings)

# SuperSockets' broker. It connects through the fabrics as a program does.
add_library(
  sockets_broker STATIC
  ../sisci/fabrics.cpp
  broker/board.cpp
  broker/broker.cpp
  broker/client.cpp
  broker/demotion.cpp
  broker/exchange.cpp
  broker/flow_tenancy.cpp
  broker/held_socket.cpp
  broker/ledger.cpp
  broker/lookup.cpp
  broker/matchmaker.cpp
  broker/offers.cpp
  broker/probe.cpp
  broker/reception.cpp
  broker/stream_tenancy.cpp
  broker/tenancy.cpp)
target_link_libraries(sockets_broker PUBLIC control_basics control_log nodemgr_base sockets_common
                      PRIVATE porpoise_settings sisci_core)

add_library(
  nodemgr_core STATIC
  agent.cpp
  assignment.cpp
  call_queue.cpp
  directory.cpp
  eth/beacons.cpp
  eth/eth_adapter.cpp
  eth/interface.cpp
  eth/resolver.cpp
  eth/roll.cpp
  eth/shared_pages.cpp
  eth/tethers.cpp
  groups.cpp
  heart.cpp
  lending.cpp
  link_test.cpp
  node.cpp
  ntb/devices.cpp
  ntb/driver.cpp
  ntb/ntb_adapter.cpp
  ntb/ntb_pool.cpp
  program.cpp
  programs.cpp
  report.cpp
  rpc/grpc_peers.cpp
  rpc/grpc_uplink.cpp
  shm/memfd_pool.cpp
  shm/shm_adapter.cpp
  switchboard.cpp)
target_link_libraries(
  nodemgr_core
  PUBLIC control nodemgr_base
  PRIVATE control_pci porpoise_settings sisci_core sockets_broker)

add_executable(dis_nodemgr main.cpp)
target_link_libraries(dis_nodemgr PRIVATE nodemgr_core porpoise_settings CLI11::CLI11)
# It only parses arguments, and optimising CLI11 takes longer than compiling the rest.
target_compile_options(dis_nodemgr PRIVATE -O0)
porpoise_add_manual(dis_nodemgr dis_nodemgr 8)
