# The gRPC services, compiled to C++.

find_package(PkgConfig REQUIRED)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++ protobuf)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

set(generated_root ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_root})
set(generated)
foreach(name network peer)
  set(stem ${generated_root}/proto/${name})
  set(outputs ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND ${PROTOC} --cpp_out=${generated_root} --grpc_out=${generated_root}
            --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} proto/${name}.proto
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    DEPENDS ${name}.proto
    VERBATIM)
  list(APPEND generated ${outputs})
endforeach()

add_library(porpoise_proto STATIC ${generated})
# Each generated file has the same private names.
set_target_properties(porpoise_proto PROPERTIES UNITY_BUILD OFF)
target_include_directories(porpoise_proto SYSTEM PUBLIC ${generated_root})
# Generated code is long, and none of it is on a data path.
target_compile_options(porpoise_proto PRIVATE -O1)
target_link_libraries(porpoise_proto PUBLIC PkgConfig::GRPC)
if(PORPOISE_SANITIZE MATCHES "thread")
  # That macro adds members to Protobuf's map fields, which the system's library knows nothing of.
  # The second is what libstdc++ would have derived from it.
  target_compile_options(porpoise_proto PUBLIC -U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
endif()
