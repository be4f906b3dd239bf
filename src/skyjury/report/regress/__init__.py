"""The report on a regression."""
