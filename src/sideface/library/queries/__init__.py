"""Read a gallery. Nothing here changes what was seen or said."""
