"""From vectors to names: scores, their calibration, and the decision."""
