"""The REST API, and the page on top of it."""
