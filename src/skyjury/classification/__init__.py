"""Classifiers on arrays, with scikit-learn's contract. `skyjury.Classifier` puts them to work on tables."""

from skyjury.classification.boosting import BoostingClassifier
from skyjury.classification.combiners import CalibratedVote, SoftVote
from skyjury.classification.forest import ForestClassifier
from skyjury.classification.jury import JuryClassifier
from skyjury.classification.linear import LinearClassifier
from skyjury.classification.mixture import MixtureClassifier
from skyjury.classification.network import NetworkClassifier
from skyjury.classification.svm import SupportVectorClassifier
from skyjury.classification.tuning import TunedClassifier

__all__ = [
    "BoostingClassifier",
    "CalibratedVote",
    "ForestClassifier",
    "JuryClassifier",
    "LinearClassifier",
    "MixtureClassifier",
    "NetworkClassifier",
    "SoftVote",
    "SupportVectorClassifier",
    "TunedClassifier",
]
