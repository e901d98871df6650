"""Bring photos into a gallery: enrolling, scanning, and knowing the versions of a photo."""
