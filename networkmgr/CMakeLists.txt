# dis_networkmgr, and the porpoise command.

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(PAGE REQUIRED IMPORTED_TARGET cpp-httplib prometheus-cpp-core)

add_library(
  networkmgr_store STATIC
  config/config.cpp
  config/manifest.cpp
  config/nesting.cpp
  config/plan.cpp
  config/writer.cpp
  store/assignments.cpp
  store/authority.cpp
  store/backup.cpp
  store/journal.cpp
  store/lenders.cpp
  store/registry.cpp
  store/shelf.cpp)
target_link_libraries(networkmgr_store PUBLIC accel_manifest control porpoise_local
                      PRIVATE netif_formats porpoise_settings sockets_common PkgConfig::TOML)

add_library(
  networkmgr_watch STATIC
  watch/assessment.cpp
  watch/history.cpp
  watch/link_verdicts.cpp
  watch/monitor.cpp
  watch/node_verdicts.cpp
  watch/roster.cpp
  watch/site_script.cpp)
target_link_libraries(networkmgr_watch PUBLIC networkmgr_store PRIVATE porpoise_settings)

foreach(kind html css js)
  file(READ serve/page/page.${kind} page_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS serve/page/page.${kind})
endforeach()
configure_file(serve/page/page_files.h.in generated/page_files.h @ONLY)

add_executable(dis_networkmgr main.cpp serve/desk.cpp serve/manager.cpp serve/metrics.cpp
                              serve/page.cpp serve/server.cpp)
target_include_directories(dis_networkmgr SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(dis_networkmgr PRIVATE networkmgr_watch porpoise_settings CLI11::CLI11
                                             PkgConfig::PAGE)
porpoise_add_manual(dis_networkmgr dis_networkmgr 8)

add_library(porpoise_admin MODULE admin/client.cpp admin/kit.cpp)
target_link_libraries(porpoise_admin PRIVATE networkmgr_store porpoise_settings)
target_link_options(porpoise_admin PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(porpoise_admin PROPERTIES PREFIX "" OUTPUT_NAME admin LIBRARY_OUTPUT_DIRECTORY
                                                ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/porpoise)

add_executable(
  porpoise
  cli/accel_admin_commands.cpp
  cli/accel_commands.cpp
  cli/accel_views.cpp
  cli/actions.cpp
  cli/adapters_command.cpp
  cli/admin_commands.cpp
  cli/become.cpp
  cli/bench_command.cpp
  cli/bench_setting.cpp
  cli/bench_views.cpp
  cli/cluster_commands.cpp
  cli/cluster_view.cpp
  cli/completion.cpp
  cli/demo_command.cpp
  cli/diag.cpp
  cli/ip_command.cpp
  cli/local_cluster.cpp
  cli/local_manager.cpp
  cli/local_status.cpp
  cli/main.cpp
  cli/manager_access.cpp
  cli/manager_process.cpp
  cli/modules_command.cpp
  cli/mpirun_command.cpp
  cli/output.cpp
  cli/pair_test.cpp
  cli/preload.cpp
  cli/segments_report.cpp
  cli/service_commands.cpp
  cli/service_drop_in.cpp
  cli/socket_programs.cpp
  cli/sockets_command.cpp
  cli/sockets_report.cpp
  cli/status_views.cpp
  cli/survey.cpp
  cli/watch_commands.cpp)
target_link_libraries(
  porpoise PRIVATE accel_client control_basics control_pci porpoise_bench porpoise_local
                   porpoise_settings sisci sockets_common CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_dependencies(porpoise accel-worker dis_ipd dis_networkmgr dis_nodemgr porpoise_admin supersockets)
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK porpoise ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/dis_diag SYMBOLIC)
porpoise_add_manual(porpoise porpoise 1)
porpoise_add_manual(porpoise dis_diag 1)
porpoise_add_output(porpoise share/bash-completion/completions/porpoise porpoise completion bash)

# None of this is on a data path, and most of its time to compile goes into the same few headers.
foreach(target networkmgr_store networkmgr_watch dis_networkmgr porpoise_admin porpoise)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 13)
  if(target MATCHES "networkmgr_watch|porpoise_admin")
    target_compile_options(${target} PRIVATE -O1)
  else()
    target_compile_options(${target} PRIVATE -O0)
  endif()
endforeach()
