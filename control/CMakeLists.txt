# What the daemons and the porpoise command share.

find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)

# This part brings in no other library, so the porpoise command starts fast.
add_library(control_basics STATIC dates.cpp files.cpp installation.cpp notify.cpp process.cpp
                                  spawn.cpp table.cpp)
target_link_libraries(control_basics PUBLIC porpoise_os PRIVATE porpoise_settings)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
           OUTPUT_VARIABLE bin_to_lib)
set_property(SOURCE installation.cpp PROPERTY COMPILE_DEFINITIONS PORPOISE_BIN_TO_LIB="${bin_to_lib}")

add_library(control_sha256 STATIC sha256.cpp)
target_link_libraries(control_sha256 PRIVATE porpoise_settings fmt::fmt OpenSSL::Crypto)

add_library(control_log STATIC log.cpp)
target_link_libraries(control_log PRIVATE porpoise_settings spdlog::spdlog)

add_library(control STATIC identity.cpp json.cpp)
target_link_libraries(
  control
  PUBLIC control_basics control_log control_sha256 porpoise_proto nlohmann_json::nlohmann_json
         OpenSSL::Crypto
  PRIVATE porpoise_settings)
if(PORPOISE_SANITIZE MATCHES "thread")
  target_sources(control_basics INTERFACE rpc/tsan_suppressions.cpp)
endif()

# porpoise_add_output(TARGET FILE PROGRAM ARGUMENT...)
# Once TARGET is built, runs one of our programs, and keeps what it prints in the build tree.
function(porpoise_add_output target file program)
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  if(NOT CMAKE_CROSSCOMPILING AND NOT PORPOISE_SANITIZE)
    add_custom_command(
      TARGET ${target}
      POST_BUILD
      COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program} ${ARGN} > ${PROJECT_BINARY_DIR}/${file}
      VERBATIM)
  endif()
endfunction()

function(porpoise_add_manual target program section)
  porpoise_add_output(${target} share/man/man${section}/${program}.${section} ${program} --manual)
endfunction()

add_subdirectory(pci)
