# The presets include this after project(): use ccache and mold where they are installed.

find_program(PORPOISE_CCACHE ccache)
if(PORPOISE_CCACHE)
  # Hashing paths relative to the checkout lets a clone in another folder hit the same cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1
                                  CCACHE_SLOPPINESS=locale ${PORPOISE_CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

find_program(PORPOISE_MOLD mold)
if(PORPOISE_MOLD AND NOT CMAKE_CROSSCOMPILING)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold PORPOISE_MOLD_WORKS)
  if(PORPOISE_MOLD_WORKS)
    add_link_options(-fuse-ld=mold)
  endif()
endif()
