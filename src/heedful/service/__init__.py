"""The HTTP service: an ordered log of events, and recommenders that follow it."""
