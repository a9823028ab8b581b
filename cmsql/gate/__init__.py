"""`check`: rules that every segment must meet."""
