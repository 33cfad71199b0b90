# dis_nodemgr, the manager of one node.

find_package(CLI11 REQUIRED)

add_library(
  nodemgr_core STATIC
  acceptor.cpp
  accounts.cpp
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
  memfd_pool.cpp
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
  shm_adapter.cpp
  switchboard.cpp)
target_link_libraries(
  nodemgr_core
  PUBLIC control porpoise_local
  PRIVATE nodemgr_pci porpoise_settings sisci_core)

# The broker is a part of the node manager, and each calls the other.
target_link_libraries(nodemgr_core PRIVATE sockets_broker)

add_executable(dis_nodemgr main.cpp)
target_link_libraries(dis_nodemgr PRIVATE nodemgr_core porpoise_settings CLI11::CLI11)
# It only parses arguments, and optimising CLI11 takes longer than compiling the rest.
target_compile_options(dis_nodemgr PRIVATE -O0)
porpoise_add_manual(dis_nodemgr dis_nodemgr 8)
