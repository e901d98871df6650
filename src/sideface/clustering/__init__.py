"""Groups and guesses, from faces' templates and what is said of them. It knows no store."""
