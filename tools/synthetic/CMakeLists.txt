add_executable(hpcdiag-synthetic main.cpp reductions.cpp stencil_job.cpp)
hpcdiag_warnings(hpcdiag-synthetic)
target_link_libraries(hpcdiag-synthetic PRIVATE hpcdiag_capture hpcdiag_symbols)
set_target_properties(hpcdiag-synthetic PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
