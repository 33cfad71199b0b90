# Debian packages and RPMs: `cpack -G DEB` or `cpack -G RPM` in the build folder.

set(PORPOISE_MAINTAINER "The Porpoise contributors <porpoise@example.org>"
    CACHE STRING "Who the packages name as their maintainer")
set(made ${CMAKE_CURRENT_BINARY_DIR}/packaging)

# ---- What only the packages install. The archive's installer puts these in place by itself.

function(porpoise_package_file component source destination)
  cmake_path(GET destination PARENT_PATH folder)
  set(bin /usr/bin)
  set(mode 0755)
  configure_file(${source} ${made}/${destination} @ONLY)
  install(FILES ${made}/${destination} DESTINATION ${folder} COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

set(units lib/systemd/system)
porpoise_package_file(runtime system/dis_sisci.service.in ${units}/dis_sisci.service)
porpoise_package_file(runtime system/dis_ipd.service.in ${units}/dis_ipd.service)
porpoise_package_file(runtime system/dis_nodemgr.service.in ${units}/dis_nodemgr.service)
porpoise_package_file(runtime system/sysusers.conf lib/sysusers.d/porpoise.conf)
porpoise_package_file(runtime system/tmpfiles.conf.in lib/tmpfiles.d/porpoise.conf)
porpoise_package_file(management system/dis_networkmgr.service.in ${units}/dis_networkmgr.service)
porpoise_package_file(dkms ../driver/60-porpoise.rules lib/udev/rules.d/60-porpoise.rules)
porpoise_package_file(dkms ../driver/dkms.conf src/porpoise-${PROJECT_VERSION}/dkms.conf)
install(
  DIRECTORY ../driver/
  DESTINATION src/porpoise-${PROJECT_VERSION}
  COMPONENT dkms
  EXCLUDE_FROM_ALL FILES_MATCHING
  REGEX "/(Kbuild|ntb.kbuild|[a-z_]+\\.[ch])$")
install(PROGRAMS ../driver/dkms/take-ntb-sources DESTINATION src/porpoise-${PROJECT_VERSION}/dkms
        COMPONENT dkms EXCLUDE_FROM_ALL)

# ---- Both formats

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME porpoise)
set(CPACK_PACKAGE_VENDOR "The Porpoise contributors")
set(CPACK_PACKAGE_CONTACT ${PORPOISE_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "shared-memory cluster interconnect")
set(CPACK_PACKAGING_INSTALL_PREFIX /usr)
set(CPACK_COMPONENTS_ALL runtime development management dkms)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/FinishPackages.cmake)
set(CPACK_PORPOISE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_VERBATIM_VARIABLES ON)

# porpoise_package(COMPONENT DEBIAN_NAME RPM_NAME DESCRIPTION)
macro(porpoise_package component debian_name rpm_name description)
  string(TOUPPER ${component} upper)
  set(CPACK_DEBIAN_${upper}_PACKAGE_NAME ${debian_name})
  set(CPACK_RPM_${upper}_PACKAGE_NAME ${rpm_name})
  set(CPACK_COMPONENT_${upper}_DESCRIPTION "${description}")
endmacro()

porpoise_package(runtime porpoise porpoise
  "The SISCI and SuperSockets libraries, the node manager, the porpoise command\nand the benchmarks.")
porpoise_package(development porpoise-dev porpoise-devel
  "The headers of the C and C++ APIs, and the files for CMake and pkg-config.")
porpoise_package(management porpoise-management porpoise-management
  "The network manager, which configures and watches a cluster.")
porpoise_package(dkms porpoise-dkms porpoise-dkms
  "The kernel driver, as source for DKMS. For a kernel with no NTB core, it also\nbuilds that and the cards' drivers, from the kernel's source.")

# ---- Debian

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MANAGEMENT_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_RUNTIME_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_RECOMMENDS porpoise-management)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS porpoise-dkms)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "porpoise (= ${PROJECT_VERSION}), libexpected-dev")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_MANAGEMENT_PACKAGE_DEPENDS "porpoise (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_DKMS_PACKAGE_ARCHITECTURE all)
set(CPACK_DEBIAN_DKMS_PACKAGE_SECTION kernel)
set(CPACK_DEBIAN_DKMS_PACKAGE_DEPENDS "dkms (>= 3.0), porpoise")
cmake_host_system_information(RESULT distribution QUERY DISTRIB_ID)
if(distribution STREQUAL "debian")
  string(APPEND CPACK_DEBIAN_DKMS_PACKAGE_DEPENDS ", linux-source, xz-utils")
endif()

# Makes deb/KIND.SCRIPT that script of the component's package.
function(porpoise_debian_scripts component kind)
  set(files)
  foreach(script IN LISTS ARGN)
    list(APPEND files ${made}/${component}/${script})
    configure_file(deb/${kind}.${script} ${made}/${component}/${script} @ONLY)
  endforeach()
  string(TOUPPER ${component} upper)
  set(CPACK_DEBIAN_${upper}_PACKAGE_CONTROL_EXTRA ${files} PARENT_SCOPE)
endfunction()

set(services "dis_sisci.service dis_nodemgr.service dis_ipd.service")
set(daemon dis_nodemgr)
set(daemons "dis_nodemgr.service dis_ipd.service")
porpoise_debian_scripts(runtime daemon postinst prerm postrm)
set(services dis_networkmgr.service)
set(daemon dis_networkmgr)
set(daemons dis_networkmgr.service)
porpoise_debian_scripts(management daemon postinst prerm postrm)
porpoise_debian_scripts(dkms dkms postinst prerm)
file(CONFIGURE OUTPUT ${made}/triggers CONTENT "activate-noawait ldconfig\n")
set(provider "${PROJECT_VERSION_MAJOR} porpoise (>= ${PROJECT_VERSION})")
file(CONFIGURE OUTPUT ${made}/shlibs CONTENT "libporpoise_accel ${provider}\nlibsisci ${provider}\n")
list(APPEND CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA ${made}/triggers ${made}/shlibs)

# ---- RPM

set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE MIT)
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/lib/pkgconfig /usr/lib64/pkgconfig /usr/lib/cmake /usr/lib64/cmake /usr/lib/systemd
    /usr/lib/systemd/system /usr/lib/sysusers.d /usr/lib/tmpfiles.d /usr/lib/udev
    /usr/lib/udev/rules.d /usr/share/bash-completion /usr/share/bash-completion/completions
    /usr/share/man /usr/share/man/man1 /usr/share/man/man8 /usr/src)
set(CPACK_RPM_RUNTIME_PACKAGE_REQUIRES_POST shadow-utils)
set(CPACK_RPM_DEVELOPMENT_PACKAGE_REQUIRES "porpoise = ${PROJECT_VERSION}, expected-devel")
set(CPACK_RPM_MANAGEMENT_PACKAGE_REQUIRES "porpoise = ${PROJECT_VERSION}")
set(CPACK_RPM_DKMS_PACKAGE_REQUIRES "dkms >= 3.0, porpoise")
set(CPACK_RPM_DKMS_PACKAGE_ARCHITECTURE noarch)

function(porpoise_rpm_scripts component kind)
  string(TOUPPER ${component} upper)
  foreach(script POST_INSTALL PRE_UNINSTALL)
    string(TOLOWER ${script} name)
    configure_file(rpm/${kind}.${name}.sh ${made}/${component}/${name} @ONLY)
    set(CPACK_RPM_${upper}_${script}_SCRIPT_FILE ${made}/${component}/${name} PARENT_SCOPE)
  endforeach()
endfunction()

porpoise_rpm_scripts(management daemon)
set(services "dis_sisci.service dis_nodemgr.service dis_ipd.service")
set(daemon dis_nodemgr)
set(daemons "dis_nodemgr.service dis_ipd.service")
porpoise_rpm_scripts(runtime daemon)
porpoise_rpm_scripts(dkms dkms)

set(CPACK_SOURCE_GENERATOR "")
include(CPack)
