"""Made-up people, for the demo, the docs and tests that need no real face."""
