"""Learn bridges and thresholds from labelled photos."""
