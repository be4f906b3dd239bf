"""The four jobs on tables, and the model file."""
