"""Streaming over catalogues, on one machine or many."""
