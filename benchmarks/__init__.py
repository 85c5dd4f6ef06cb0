"""Timings beside peers, and calibration runs too long for the tests. See docs/performance.md."""
