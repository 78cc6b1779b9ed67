hpcdiag_collector(hpcdiag_probe_gpu .)
