"""Whether the lists work: who is in which arm, what they did, and what that shows."""
