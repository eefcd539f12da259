"""Benchmarks, which `./dev bench` runs. They are no tests: their figures depend on the machine."""
