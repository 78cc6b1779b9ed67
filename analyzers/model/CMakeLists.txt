hpcdiag_component(hpcdiag_model STATIC .)
target_link_libraries(hpcdiag_model PUBLIC fmt::fmt)
