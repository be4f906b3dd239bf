"""Rankers that learn from a few examples and an unlabelled pool. Arrays only; one method a file."""
