"""Comparison, tuning, influence analysis, simulation and replay."""
