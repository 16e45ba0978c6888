"""The routes, their schemas and the page."""
