"""Sparse Bayesian regression, on arrays."""
