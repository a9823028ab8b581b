"""From predicted labels to confusion counts and their metrics."""
