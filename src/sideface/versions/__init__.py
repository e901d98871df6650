"""Tell whether two files are versions of one shot. It works on arrays, and knows no store."""
