"""Batch models: a query in, scores out."""
