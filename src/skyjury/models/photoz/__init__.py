"""Photometric redshifts on tables."""

from skyjury.models.photoz.model import PhotoZ

__all__ = ["PhotoZ"]
