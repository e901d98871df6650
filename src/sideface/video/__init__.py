"""Follow faces through a video, and name each track."""
