# Cross-builds with Debian's g++-aarch64-linux-gnu, which also sees the host's header-only libraries.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(fmt_DIR ${CMAKE_CURRENT_LIST_DIR} CACHE PATH "Where fmt's CMake package is")
