find_package(nlohmann_json REQUIRED)
find_package(OpenCL REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)

# So that PoCL compiles each kernel once, and not in every test.
set(cache ${CMAKE_CURRENT_BINARY_DIR}/compiled)

porpoise_test(
  accel_test
  SOURCES fair_queue_test.cpp fault_test.cpp manifest_test.cpp pool.cpp request_test.cpp sharing_test.cpp
  LIBRARIES accel_client accel_worker networkmgr_store porpoise_accel porpoise_rig
            nlohmann_json::nlohmann_json
  ENVIRONMENT POCL_CACHE_DIR=${cache})
target_compile_definitions(accel_test PRIVATE PORPOISE_TEST_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels")
target_compile_options(accel_test PRIVATE -O0)
add_dependencies(accel_test compile_kernels example_matrix_multiply example_vector_add)

add_executable(compile_kernels compile_kernels.c)
target_link_libraries(compile_kernels PRIVATE porpoise_settings OpenCL::OpenCL)
set_target_properties(compile_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

porpoise_add_python_tests(cluster_test.py ENVIRONMENT PORPOISE_BUILD=${PROJECT_BINARY_DIR}
                          ENVIRONMENT_MODIFICATION POCL_CACHE_DIR=set:${cache} LABELS accel)
