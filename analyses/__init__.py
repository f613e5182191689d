"""Runnable validation and benchmarks. Start one with `python -m analyses.NAME --help`."""
