"""All that a recommender holds, and the one way to change it."""
