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
  cli/survey.cpp
  cli/table.cpp)
target_link_libraries(porpoise PRIVATE nodemgr_pci porpoise_bench porpoise_local porpoise_settings
                                       sisci CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(porpoise dis_nodemgr)
# Nothing here is timed, and optimising CLI11 takes longer than compiling the rest.
target_compile_options(porpoise PRIVATE -O0)
