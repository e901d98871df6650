"""Export a gallery, and import an export or another gallery."""
