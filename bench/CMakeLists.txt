find_package(nlohmann_json REQUIRED)

# The workloads behind `porpoise bench`, `porpoise demo` and the tools below.
add_library(
  porpoise_bench STATIC
  child.cpp
  client.cpp
  cpus.cpp
  figures.cpp
  foreman.cpp
  histogram.cpp
  launcher.cpp
  measurement.cpp
  payload.cpp
  phases.cpp
  plan.cpp
  protocol.cpp
  sci/call.cpp
  sci/library.cpp
  segment_pair.cpp
  server.cpp
  side.cpp
  throughput.cpp
  workloads/catalog.cpp
  workloads/channel.cpp
  workloads/connect.cpp
  workloads/dma.cpp
  workloads/interrupt.cpp
  workloads/limits.cpp
  workloads/mapped.cpp
  workloads/sisci_interrupt.cpp
  workloads/sisci_memory.cpp
  workloads/sisci_segments.cpp)
target_link_libraries(
  porpoise_bench
  PUBLIC sisci porpoise_os nlohmann_json::nlohmann_json
  PRIVATE porpoise_settings)

porpoise_compile_apart(workloads/channel.cpp workloads/interrupt.cpp workloads/limits.cpp
                       workloads/mapped.cpp workloads/sisci_interrupt.cpp workloads/sisci_memory.cpp)

# One program, which does what the name that it is called by stands for.
add_library(porpoise_bench_tool OBJECT tools/main.cpp tools/options.cpp tools/partner.cpp
                                       tools/report.cpp tools/trials.cpp)
target_link_libraries(porpoise_bench_tool PUBLIC porpoise_bench porpoise_local
                      PRIVATE porpoise_settings)
# Nothing here is timed.
target_compile_options(porpoise_bench_tool PRIVATE -O0)
foreach(tool scibench2 scipp dma_bench intr_bench)
  add_executable(${tool})
  target_link_libraries(${tool} PRIVATE porpoise_bench_tool)
endforeach()

if(PORPOISE_TESTS AND NOT PORPOISE_SANITIZE)
  add_executable(bench_growth growth/main.cpp)
  target_link_libraries(bench_growth PRIVATE porpoise_os porpoise_settings sisci)

  find_package(OpenCL REQUIRED)
  add_executable(bench_accel accel/direct.cpp accel/main.cpp)
  target_link_libraries(bench_accel PRIVATE porpoise_accel porpoise_os porpoise_settings OpenCL::OpenCL)
  set_target_properties(bench_accel bench_growth PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                            ${PROJECT_BINARY_DIR}/tests/bin)
endif()
