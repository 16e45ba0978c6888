"""Evaluating, tuning and reproducing models' lists."""
