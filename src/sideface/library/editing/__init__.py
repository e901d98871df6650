"""What the user says: decisions, undo and redo, and erasing."""
