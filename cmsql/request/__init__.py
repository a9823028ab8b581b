"""The metric columns that a call asks for: its names and options, resolved to formulas."""
