# The porpoise command.

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(
  porpoise
  cli/adapters_command.cpp
  cli/bench_command.cpp
  cli/cluster_commands.cpp
  cli/demo_command.cpp
  cli/local_cluster.cpp
  cli/main.cpp
  cli/manager_process.cpp
  cli/reports.cpp
  cli/socket_programs.cpp
  cli/sockets_command.cpp
  cli/sockets_report.cpp
  cli/survey.cpp
  cli/table.cpp)
target_link_libraries(porpoise PRIVATE nodemgr_pci porpoise_bench porpoise_local porpoise_settings
                                       sisci sockets_common CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(porpoise dis_nodemgr supersockets)
# Nothing here is timed, and optimising CLI11 takes longer than compiling the rest.
target_compile_options(porpoise PRIVATE -O0)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
           OUTPUT_VARIABLE bin_to_lib)
target_compile_definitions(porpoise PRIVATE PORPOISE_BIN_TO_LIB="${bin_to_lib}")
