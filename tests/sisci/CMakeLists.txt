find_package(rapidcheck REQUIRED)

porpoise_test(
  sisci_test
  SOURCES os_test.cpp protocol_test.cpp ring_test.cpp waiter_test.cpp wake_test.cpp
  LIBRARIES porpoise_sim porpoise_local porpoise_rig rapidcheck)

add_executable(copy_check copy_check.cpp)
target_link_libraries(copy_check PRIVATE sisci_ring porpoise_settings)
set_target_properties(copy_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_test(NAME Copy.EveryLoopIsExactAtEveryAlignment COMMAND copy_check)

# Builds wake_test.cpp against a copy of `file` in which `original` is replaced by `mutation`,
# and expects it to lose a wake-up.
function(wake_mutant name file original mutation)
  set(source ${PROJECT_SOURCE_DIR}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REPLACE "${original}" "${mutation}" mutated "${text}")
  if(mutated STREQUAL text)
    message(FATAL_ERROR "${file} no longer holds `${original}`; update the mutant ${name}")
  endif()
  set(overlay ${CMAKE_CURRENT_BINARY_DIR}/mutants/${name})
  file(GENERATE OUTPUT ${overlay}/${file} CONTENT "${mutated}")

  set(target wake_mutant_${name})
  if(file MATCHES "\\.cpp$")
    add_executable(${target} $<TARGET_OBJECTS:wake_test_unchanged> ${overlay}/${file})
  else()
    add_executable(${target} wake_test.cpp)
    target_include_directories(${target} BEFORE PRIVATE ${overlay})
  endif()
  target_link_libraries(${target} PRIVATE porpoise_sim porpoise_settings GTest::gtest_main)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${overlay}
                                             EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME Wake.FailsWith${name} COMMAND ${target} --gtest_filter=*LosesAWakeUp)
  set_tests_properties(Wake.FailsWith${name} PROPERTIES PASS_REGULAR_EXPRESSION "lost a wake-up")
endfunction()

if(NOT PORPOISE_SANITIZE)
  add_library(wake_test_unchanged OBJECT wake_test.cpp)
  target_link_libraries(wake_test_unchanged PRIVATE porpoise_sim porpoise_settings GTest::gtest)
  set_target_properties(wake_test_unchanged PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  wake_mutant(NoWakerFence sisci/ring/wake.cpp "window.full_fence()" "void()")
  wake_mutant(NoSleeperBarrier sisci/ring/wake.cpp "path_->window.barrier()" "void()")
  wake_mutant(NoReadBack sisci/ring/wake.cpp "window.barrier()" "window.full_fence()")
  wake_mutant(NoRecheck sisci/ring/waiter.hpp "if (attempt()) {  // the recheck" "if (false) {  //")
endif()
