"""From faces to templates, scores and names."""
