"""Engines: each is one way to describe a face, and one bridge between the views."""
