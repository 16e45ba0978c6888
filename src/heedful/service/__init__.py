"""The HTTP service, its event store and its web page."""
