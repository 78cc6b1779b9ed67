hpcdiag_collector(hpcdiag_probe_heap .)
add_subdirectory(on_request)
