"""Take names from face tags, and write them to sidecars."""
