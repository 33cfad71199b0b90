# libporpoise-fi.so, the libfabric provider.

find_package(PkgConfig REQUIRED)
if(PORPOISE_TESTS)
  set(need REQUIRED)
endif()
pkg_check_modules(FABRIC ${need} IMPORTED_TARGET GLOBAL libfabric>=1.17)
if(NOT FABRIC_FOUND)
  message(WARNING "Without libfabric 1.17 or later (libfabric-dev), the MPI provider is not built")
  return()
endif()

add_library(
  porpoise-fi MODULE
  api/address_vector.cpp
  api/completion_queue.cpp
  api/counter.cpp
  api/domain.cpp
  api/endpoint.cpp
  api/entry.cpp
  api/event_queue.cpp
  api/fabric.cpp
  api/info.cpp
  api/memory_region.cpp
  api/transfers.cpp
  api/wait_object.cpp
  engine/address_table.cpp
  engine/connector.cpp
  engine/engine.cpp
  engine/fault.cpp
  engine/ledger.cpp
  engine/link.cpp
  engine/link_receive.cpp
  engine/link_send.cpp
  engine/matcher.cpp
  engine/progress.cpp
  engine/settings.cpp
  engine/wire.cpp)
target_compile_definitions(porpoise-fi PRIVATE PORPOISE_MAJOR=${PROJECT_VERSION_MAJOR}
                                               PORPOISE_MINOR=${PROJECT_VERSION_MINOR})
target_link_libraries(porpoise-fi PRIVATE porpoise_settings sisci sisci_ring PkgConfig::FABRIC)
# libfabric unloads its providers at exit, when the threads of an open endpoint still run.
target_link_options(porpoise-fi PRIVATE LINKER:-z,nodelete LINKER:-z,now
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libporpoise-fi.map)
# As one unit, so that a short message's way is inlined across the files.
set_target_properties(
  porpoise-fi
  PROPERTIES UNITY_BUILD ON
             UNITY_BUILD_BATCH_SIZE 0
             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libfabric
             INSTALL_RPATH "$ORIGIN/.."
             LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libporpoise-fi.map)
