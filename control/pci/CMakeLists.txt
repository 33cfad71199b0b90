# Finding this host's NTB cards, for the node manager and the CLI.

find_package(PkgConfig REQUIRED)
pkg_check_modules(libpci REQUIRED IMPORTED_TARGET libpci)

add_library(control_pci STATIC bus.cpp chips.cpp diagnosis.cpp discovery.cpp driver_state.cpp
                               modules.cpp sysfs.cpp)
target_link_libraries(
  control_pci
  PUBLIC porpoise_os
  PRIVATE control_basics PkgConfig::libpci porpoise_settings)
