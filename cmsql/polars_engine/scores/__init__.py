"""From scores to the metrics that sum them up."""
