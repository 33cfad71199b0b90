# CPack runs this on the staged files. It adds what Debian's policy asks for, and RPM's allows.

file(GLOB_RECURSE manual_pages ${CPACK_TEMPORARY_DIRECTORY}/*/usr/share/man/*.[1-8])
foreach(page IN LISTS manual_pages)
  execute_process(COMMAND gzip -9n ${page} COMMAND_ERROR_IS_FATAL ANY)
endforeach()

string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  string(TOUPPER ${component} upper)
  if(CPACK_GENERATOR STREQUAL "DEB")
    set(name ${CPACK_DEBIAN_${upper}_PACKAGE_NAME})
  else()
    set(name ${CPACK_RPM_${upper}_PACKAGE_NAME})
  endif()
  set(top ${CPACK_TEMPORARY_DIRECTORY}/${component})
  set(documents ${top}/usr/share/doc/${name})
  file(READ ${CPACK_PORPOISE_LICENSE} license)
  file(WRITE ${documents}/copyright "${license}")
  if(CPACK_GENERATOR STREQUAL "DEB")
    file(APPEND ${documents}/copyright
         "\nOn Debian, that licence is in /usr/share/common-licenses/GPL-2.\n")
    file(WRITE ${documents}/changelog
         "${name} (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
         "  * Release ${CPACK_PACKAGE_VERSION}.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${now}\n")
    execute_process(COMMAND gzip -9n ${documents}/changelog COMMAND_ERROR_IS_FATAL ANY)
  endif()
  execute_process(COMMAND chmod -R u=rwX,go=rX ${top} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
