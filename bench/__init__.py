"""Benchmarks of Kelvin beside perf. README.md here explains the method."""
