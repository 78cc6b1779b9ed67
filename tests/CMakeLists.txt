find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# hpcdiag_unit_tests(<name> <library>...): one GoogleTest program from the calling folder's sources.
function(hpcdiag_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE GTest::gtest_main rapidcheck ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

hpcdiag_add_subdirectories()
