"""Fetch the pretrained networks, and run networks."""
