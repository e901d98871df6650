"""Enrolled people: their faces and templates, the stores that keep them, and the search."""
