# Language level, warnings and output layout for every target.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Most of a file's time to compile goes into the same headers.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)

# The build tree has the shape of an installed one, so programs find each other in both.
if(PROJECT_IS_TOP_LEVEL)
  # As a PATH, a user's -DCMAKE_INSTALL_LIBDIR=lib64 would be made absolute.
  set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries are installed")
endif()
include(GNUInstallDirs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")

if(PORPOISE_SANITIZE)
  add_compile_options(-fsanitize=${PORPOISE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  # That check opens a pipe, and so reports nonsense in tests that run out of descriptors.
  add_compile_options(-fno-sanitize=vptr)
  add_link_options(-fsanitize=${PORPOISE_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)

# Link this privately: the project's warnings, and includes by path from the root.
add_library(porpoise_settings INTERFACE)
target_include_directories(porpoise_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(porpoise_settings INTERFACE -Wall -Wextra -Wconversion
                                                   $<$<BOOL:${PORPOISE_WERROR}>:-Werror>)
if(PORPOISE_SANITIZE MATCHES "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The fences that ThreadSanitizer cannot model order accesses between processes.
  target_compile_options(porpoise_settings INTERFACE -Wno-tsan)
endif()

# For sources on a data path. In a large unit, GCC stops inlining before it gets to them.
function(porpoise_compile_apart)
  if(NOT PORPOISE_SANITIZE)
    set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()

# Defines PORPOISE_VERSION in these sources. All others ask this_release().
function(porpoise_tell_release)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS
                                              PORPOISE_VERSION="${PROJECT_VERSION}")
endfunction()
