"""Conditional density estimators, on arrays."""
