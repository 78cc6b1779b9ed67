hpcdiag_unit_tests(threads_test hpcdiag_engine hpcdiag_reports)
target_sources(threads_test PRIVATE ../analyzers/fake_capture.cpp)
