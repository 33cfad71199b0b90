# Install rules. Every path in the installed tree is relative, so the tree can be moved.
# The components are the packages of sia/Packages.cmake.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Porpoise)
set(staging_dir ${PROJECT_BINARY_DIR}/package)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
install(TARGETS sisci EXPORT PorpoiseTargets LIBRARY NAMELINK_COMPONENT development)
install(TARGETS supersockets)
if(PORPOISE_TOOLS)
  install(TARGETS porpoise dis_ipd dis_nodemgr scibench2 scipp dma_bench intr_bench)
  install(TARGETS porpoise_accel EXPORT PorpoiseTargets LIBRARY NAMELINK_COMPONENT development)
  install(TARGETS porpoise_admin accel-runner accel-worker DESTINATION ${CMAKE_INSTALL_LIBDIR}/porpoise)
  install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/dis_diag TYPE BIN)
  install(PROGRAMS supersockets/dis_ssocks_run TYPE BIN)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ TYPE DATA PATTERN dis_networkmgr.8 EXCLUDE)
  install(FILES supersockets/dis_ssocks_run.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  foreach(tool scibench2 scipp dma_bench intr_bench)
    install(FILES bench/tools/scibench2.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 RENAME ${tool}.1)
  endforeach()
  install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/porpoise)

  install(TARGETS dis_networkmgr COMPONENT management)
  install(FILES ${PROJECT_BINARY_DIR}/share/man/man8/dis_networkmgr.8
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man8 COMPONENT management OPTIONAL)
endif()

if(TARGET porpoise-fi)
  install(TARGETS porpoise-fi DESTINATION ${CMAKE_INSTALL_LIBDIR}/libfabric)
endif()

# No package has this component.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME prefix)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/porpoise)

# The places where SISCI programs' build files look, if the prefix is /opt/DIS.
file(CONFIGURE OUTPUT ${staging_dir}/dis_types.h CONTENT "#include \"../dis_types.h\"\n")
install(FILES ${staging_dir}/dis_types.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/dis)
if(CMAKE_INSTALL_LIBDIR STREQUAL "lib")
  file(MAKE_DIRECTORY ${staging_dir}/lib64)
  foreach(name libsisci.so libsisci.so.${PROJECT_VERSION_MAJOR})
    file(CREATE_LINK ../lib/${name} ${staging_dir}/lib64/${name} SYMBOLIC)
  endforeach()
  # Where lib64 is a link to lib, as in /usr on some systems, these would replace their own targets.
  install(CODE "if(NOT IS_SYMLINK \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib64\")
                  file(INSTALL \"${staging_dir}/lib64\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}\")
                endif()")
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(DIRECTORY sisci/include/ TYPE INCLUDE)
if(PORPOISE_TOOLS)
  install(DIRECTORY accel/include/ TYPE INCLUDE)
endif()

# find_package(Porpoise)
install(EXPORT PorpoiseTargets NAMESPACE Porpoise:: DESTINATION ${package_dir})
write_basic_package_version_file(${staging_dir}/PorpoiseConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES cmake/PorpoiseConfig.cmake ${staging_dir}/PorpoiseConfigVersion.cmake
        DESTINATION ${package_dir})

# pkg-config porpoise, sisci for C programs, and porpoise-accel
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pkgconfig_to_prefix)
function(porpoise_pkgconfig module libraries)
  configure_file(cmake/porpoise.pc.in ${staging_dir}/${module}.pc @ONLY)
  install(FILES ${staging_dir}/${module}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
porpoise_pkgconfig(porpoise -lsisci)
porpoise_pkgconfig(sisci -lsisci)
if(PORPOISE_TOOLS)
  porpoise_pkgconfig(porpoise-accel "-lporpoise_accel -lsisci")
endif()
