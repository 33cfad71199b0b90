# The workloads behind `porpoise bench` and `porpoise demo`.
add_library(
  porpoise_bench STATIC
  catalog.cpp
  child.cpp
  client.cpp
  cpus.cpp
  figures.cpp
  foreman.cpp
  histogram.cpp
  launcher.cpp
  payload.cpp
  phases.cpp
  plan.cpp
  protocol.cpp
  segment_pair.cpp
  server.cpp
  side.cpp
  throughput.cpp
  workloads/channel.cpp
  workloads/connect.cpp
  workloads/dma.cpp
  workloads/interrupt.cpp
  workloads/limits.cpp
  workloads/mapped.cpp)
target_link_libraries(
  porpoise_bench
  PUBLIC sisci porpoise_os
  PRIVATE porpoise_settings)
