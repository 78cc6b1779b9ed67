# What rules and summaries may include. A component joins with
# target_link_libraries(hpcdiag_rule_support INTERFACE <its target>) in its own CMakeLists.txt.
add_library(hpcdiag_rule_support INTERFACE)

hpcdiag_add_subdirectories()
