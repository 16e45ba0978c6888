"""Judging profile learners on simulated and on real choices."""
