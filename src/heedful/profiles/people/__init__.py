"""Everyone's profiles, over one catalogue."""
