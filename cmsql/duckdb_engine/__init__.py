"""The DuckDB engine: SQL macros, hand-written in macros/ and rendered from the catalogue."""
