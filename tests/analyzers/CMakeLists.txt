hpcdiag_unit_tests(analyzers_test hpcdiag_edits hpcdiag_engine hpcdiag_symbols)
# The symbol tests look up this program's own lines.
target_compile_options(analyzers_test PRIVATE -g1)
