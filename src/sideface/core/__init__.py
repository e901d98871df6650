"""The values that everything passes around, and the errors."""
