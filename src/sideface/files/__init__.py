"""What users bring and get: photos, folders, tables and pictures."""
