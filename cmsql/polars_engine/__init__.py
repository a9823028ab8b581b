"""The polars engine: lazy frames and expressions."""
