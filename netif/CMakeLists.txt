# dis_ipd, which serves the IP interface dis0.

find_package(CLI11 REQUIRED)

add_library(netif_formats STATIC addressing.cpp frame.cpp)
target_link_libraries(netif_formats PUBLIC porpoise_local sockets_common PRIVATE porpoise_settings)

add_library(netif_core STATIC dialler.cpp interface.cpp keeper.cpp relay.cpp tun.cpp)
target_link_libraries(netif_core PUBLIC control_log netif_formats sisci PRIVATE porpoise_settings)

add_executable(dis_ipd main.cpp)
target_link_libraries(dis_ipd PRIVATE control_basics netif_core porpoise_settings CLI11::CLI11)
# It only parses arguments, and optimising CLI11 takes longer than compiling the rest.
target_compile_options(dis_ipd PRIVATE -O0)
porpoise_add_manual(dis_ipd dis_ipd 8)
