"""Sparse Bayesian regression on arrays: three methods, each guarded and as published."""

from skyjury.regression.irevr import IREVR, PublishedIREVR
from skyjury.regression.revr import REVR, PublishedREVR
from skyjury.regression.rvr import RVR, PublishedRVR

__all__ = ["IREVR", "REVR", "RVR", "PublishedIREVR", "PublishedREVR", "PublishedRVR"]
