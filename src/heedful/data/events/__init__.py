"""Timed events: their kinds, batches of them, and each person's history."""
