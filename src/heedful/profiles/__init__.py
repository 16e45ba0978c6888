"""Online learners: one person's state in, state out."""
