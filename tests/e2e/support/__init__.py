"""Builds programs, launches jobs and runs hpcdiag, for the end-to-end tests and the benchmarks."""
