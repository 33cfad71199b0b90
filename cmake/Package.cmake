# Install rules. Every path in the installed tree is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Porpoise)
set(staging_dir ${PROJECT_BINARY_DIR}/package)

install(TARGETS sisci EXPORT PorpoiseTargets)
install(DIRECTORY sisci/include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/porpoise)
if(PORPOISE_TOOLS)
  install(TARGETS porpoise dis_nodemgr)
endif()

# find_package(Porpoise)
install(EXPORT PorpoiseTargets NAMESPACE Porpoise:: DESTINATION ${package_dir})
write_basic_package_version_file(${staging_dir}/PorpoiseConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES cmake/PorpoiseConfig.cmake ${staging_dir}/PorpoiseConfigVersion.cmake
        DESTINATION ${package_dir})

# pkg-config porpoise
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pkgconfig_to_prefix)
configure_file(cmake/porpoise.pc.in ${staging_dir}/porpoise.pc @ONLY)
install(FILES ${staging_dir}/porpoise.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
