"""Photos, clips, folders and tables: reading and writing them."""
