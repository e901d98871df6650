"""Make groups, guesses, vectors and templates from what was seen and said."""
