"""Classifiers and their combiners, on arrays."""
