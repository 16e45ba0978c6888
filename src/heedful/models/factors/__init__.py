"""What factor models share when serving."""
