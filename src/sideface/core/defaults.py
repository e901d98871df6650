"""Defaults that every interface shares."""

DEFAULT_FPIR = 0.01
"""The share of strangers who get a name."""

DEFAULT_TOP = 5
"""How many candidates are given for a face."""

SEED = 0
"""Of all that an evaluation draws: resampled people, shuffled pairs, pairs to verify."""
