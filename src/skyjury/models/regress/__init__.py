"""The regression job on tables."""

from skyjury.models.regress.regressor import Regressor

__all__ = ["Regressor"]
