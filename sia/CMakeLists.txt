# The self-installing archive: `cmake --build B --target sia` writes B/porpoise-VERSION.sh.

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

foreach(
  file IN
  ITEMS ../cmake/prerequisites.txt ../driver/60-porpoise.rules setup/lead/bootstrap.sh
        system/dis_networkmgr.service.in system/dis_nodemgr.service.in system/dis_sisci.service.in
        system/dis_ipd.service.in system/tmpfiles.conf.in)
  cmake_path(GET file STEM stem)
  cmake_path(ABSOLUTE_PATH file NORMALIZE)
  file(READ ${file} text_${stem})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
configure_file(setup/texts.h.in generated/texts.h @ONLY)

# The installer must run where no library is installed yet. So it is linked statically, from its own
# build of the few sources that it shares, with fmt's code from the headers.
set(shared_sources
    control/dates.cpp control/files.cpp control/pci/chips.cpp control/pci/modules.cpp
    control/pci/sysfs.cpp control/process.cpp control/spawn.cpp control/table.cpp
    sisci/local/runtime_dir.cpp sisci/os/failure.cpp sisci/os/parse.cpp sisci/os/text.cpp
    sisci/os/unix_socket.cpp)
list(TRANSFORM shared_sources PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(setup_shared STATIC EXCLUDE_FROM_ALL ${shared_sources} ../sisci/os/release.cpp
                                                 setup/lead/addresses.cpp)
target_link_libraries(setup_shared PUBLIC porpoise_headers fmt::fmt-header-only Threads::Threads
                      PRIVATE porpoise_settings)
porpoise_tell_release(../sisci/os/release.cpp)

add_executable(
  porpoise-setup EXCLUDE_FROM_ALL
  setup/agent/agent.cpp
  setup/agent/builder.cpp
  setup/agent/cluster_files.cpp
  setup/agent/dkms.cpp
  setup/agent/installation.cpp
  setup/agent/prefix.cpp
  setup/agent/prerequisites.cpp
  setup/agent/service.cpp
  setup/agent/survey.cpp
  setup/agent/system_files.cpp
  setup/agent/workshop.cpp
  setup/lead/builds.cpp
  setup/lead/crew.cpp
  setup/lead/health.cpp
  setup/lead/host.cpp
  setup/lead/install.cpp
  setup/lead/login.cpp
  setup/lead/options.cpp
  setup/lead/payload.cpp
  setup/lead/questions.cpp
  setup/lead/report.cpp
  setup/lead/uninstall.cpp
  setup/lead/upgrade.cpp
  setup/main.cpp
  setup/protocol/wire.cpp)
target_include_directories(porpoise-setup SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(porpoise-setup PRIVATE setup_shared porpoise_settings CLI11::CLI11
                                             nlohmann_json::nlohmann_json)
target_link_options(porpoise-setup PRIVATE -static)
set_target_properties(porpoise-setup PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
foreach(target setup_shared porpoise-setup)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 15)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

add_custom_target(
  sia
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/archive/make-archive ${PROJECT_VERSION}
          $<TARGET_FILE:porpoise-setup> ${PROJECT_BINARY_DIR}
  VERBATIM)

include(Packages.cmake)
