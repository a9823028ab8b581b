"""The distributions that neither engine has, as formulas."""
