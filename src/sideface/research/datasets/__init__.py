"""Readers for research data sets and for users' own labelled photos."""
