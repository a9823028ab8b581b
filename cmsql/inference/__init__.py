"""Uncertainty from counts alone, as formulas that both engines render."""
