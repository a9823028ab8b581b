"""Single metrics as expressions for `agg`, `select` and `over`."""
