add_library(porpoise_sim STATIC posted_writes.cpp simulated_link.cpp)
target_link_libraries(porpoise_sim PUBLIC sisci_ring PRIVATE porpoise_settings)

# A libsisci whose only fabric is the simulated one. The contract suite runs on it unchanged.
add_library(sisci_simulated SHARED simulated_fabric.cpp posted_writes.cpp)
target_link_libraries(sisci_simulated PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,sisci_core,sisci_c>
                                              porpoise_settings)
target_link_options(sisci_simulated PRIVATE
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/sisci/libsisci.map)
set_target_properties(
  sisci_simulated
  PROPERTIES OUTPUT_NAME sisci
             SOVERSION ${PROJECT_VERSION_MAJOR}
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/simulated)
