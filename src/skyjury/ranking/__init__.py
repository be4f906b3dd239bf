"""Rankers that learn from a few examples and an unlabelled pool. Arrays only; one method a file."""

from skyjury.ranking.diffusion import LabelPropagation, ManifoldRanking
from skyjury.ranking.jury import JuryRanker
from skyjury.ranking.kernel import KernelRanker, KernelTopPush, SmoothedKernelRanker
from skyjury.ranking.svm import BaggingSvm, BiasedSvm, OneClassSvm
from skyjury.ranking.toppush import BaggingTopPush, TopPush
from skyjury.ranking.trees import BaggedTrees

__all__ = [
    "BaggedTrees",
    "BaggingSvm",
    "BaggingTopPush",
    "BiasedSvm",
    "JuryRanker",
    "KernelRanker",
    "KernelTopPush",
    "LabelPropagation",
    "ManifoldRanking",
    "OneClassSvm",
    "SmoothedKernelRanker",
    "TopPush",
]
