"""Questions that are answered from the counts: worst slices and checks."""
