hpcdiag_component(hpcdiag_edits STATIC .)
target_link_libraries(hpcdiag_edits PUBLIC hpcdiag_model PRIVATE hpcdiag_symbols)
