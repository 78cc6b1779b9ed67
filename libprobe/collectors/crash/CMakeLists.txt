hpcdiag_collector(hpcdiag_probe_crash .)
