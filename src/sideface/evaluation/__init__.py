"""Protocols, measures and reports."""
