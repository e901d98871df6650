"""Find faces: their boxes, views, landmarks and tracks."""
