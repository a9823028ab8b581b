"""From a source to checked rows, and their sums by segment."""
