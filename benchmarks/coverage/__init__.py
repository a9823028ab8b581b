"""How often 95% intervals hold the true value, on seeded samples."""
