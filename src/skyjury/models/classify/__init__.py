"""The classification job on tables."""

from skyjury.models.classify.model import Classifier

__all__ = ["Classifier"]
