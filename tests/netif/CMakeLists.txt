include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)

add_executable(frame_sender frame_sender.cpp)
target_link_libraries(frame_sender PRIVATE porpoise_local porpoise_settings sisci)
set_target_properties(frame_sender PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# They use the preload, and its tests' programs.
if(NOT PORPOISE_SANITIZE)
  porpoise_add_python_tests(interface_test.py ENVIRONMENT PORPOISE_BUILD=${PROJECT_BINARY_DIR} LABELS netif)
endif()
