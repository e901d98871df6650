"""Many results, for a person to look through: archives, queues, sheets and summaries."""
