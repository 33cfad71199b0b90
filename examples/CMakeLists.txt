# Short programs that use only the public API. The tests run each of them.
foreach(example hello dma echo_server echo_client multicast sensor_loop)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE Porpoise::sisci porpoise_settings)
  set_target_properties(
    example_${example} PROPERTIES OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY
                                                         ${PROJECT_BINARY_DIR}/examples)
endforeach()
