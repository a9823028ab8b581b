"""Differences between models and between groups."""
