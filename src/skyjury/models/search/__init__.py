"""The search for rare objects, on tables and on files of spectra."""

from skyjury.models.search.model import Search

__all__ = ["Search"]
