"""Rankers that learn from a few examples, on arrays."""
