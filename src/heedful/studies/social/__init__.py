"""What the follows say about the ratings."""
