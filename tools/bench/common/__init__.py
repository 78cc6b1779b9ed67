"""What the benchmarks share. They also use the tests' `support` package."""
