"""Media, faces and people in SQL, and the search index. It knows no engine."""
