"""Sheets, tables and annotated clips: results as files that people look at."""
