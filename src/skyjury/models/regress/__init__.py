"""The regression job on tables."""

from skyjury.models.regress.model import Regressor

__all__ = ["Regressor"]
