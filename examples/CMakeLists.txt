# Programs that use only the public API. The tests run each of them.
function(porpoise_example name)
  add_executable(example_${name} ${ARGN})
  target_link_libraries(example_${name} PRIVATE Porpoise::sisci porpoise_settings)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY
                                                               ${PROJECT_BINARY_DIR}/examples)
endfunction()

foreach(example hello dma echo_server echo_client multicast sensor_loop)
  porpoise_example(${example} ${example}.cpp)
endforeach()

porpoise_example(file_pipeline file_pipeline.c pipeline/checksum.c pipeline/files.c pipeline/peer.c
                 pipeline/trouble.c)
# Each file chooses its own level of POSIX, before its first include.
set_target_properties(example_file_pipeline PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
target_compile_options(example_file_pipeline PRIVATE -Wpedantic)

if(TARGET Porpoise::accel)
  foreach(example vector_add matrix_multiply)
    porpoise_example(${example} accel/${example}.cpp)
    target_link_libraries(example_${example} PRIVATE Porpoise::accel)
  endforeach()
endif()
