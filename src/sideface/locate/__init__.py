"""Find faces: their boxes, views and landmarks."""
