hpcdiag_component(hpcdiag_rules STATIC .)
target_link_libraries(hpcdiag_rules PRIVATE hpcdiag_rule_support)
