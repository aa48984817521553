"""Simulated hosts and models whose truth is known, for the tests and the benchmarks."""
