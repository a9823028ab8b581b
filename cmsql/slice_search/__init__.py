"""`worst_slices`: where a metric is worst."""
