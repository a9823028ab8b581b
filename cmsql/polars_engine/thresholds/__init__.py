"""From scores to the counts at each threshold."""
