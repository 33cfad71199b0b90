# Read by find_package(Porpoise). Defines the targets Porpoise::sisci and Porpoise::accel.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(tl-expected)

include("${CMAKE_CURRENT_LIST_DIR}/PorpoiseTargets.cmake")
