"""The event log, and the replicas that follow it."""
