"""Confusion counts and classifier metrics as polars expressions and DuckDB macros."""
