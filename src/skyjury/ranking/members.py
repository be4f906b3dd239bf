"""The rankers by name, and which of them make up the default jury."""

from collections.abc import Callable
from functools import partial

from skyjury.ranking.base import Ranker
from skyjury.ranking.diffusion import LabelPropagation, ManifoldRanking
from skyjury.ranking.kernel import KernelRanker, KernelTopPush, SmoothedKernelRanker
from skyjury.ranking.svm import BaggingSvm, BiasedSvm, OneClassSvm
from skyjury.ranking.toppush import BaggingTopPush, TopPush
from skyjury.ranking.trees import BaggedTrees

MEMBERS: dict[str, Callable[[], Ranker]] = {
    "smoothed-kernel": SmoothedKernelRanker,
    "local-kernel": partial(
        SmoothedKernelRanker, KernelRanker(width=2.0, focus=0.7, pool_ridge=0.01), neighbours=10, steps=1
    ),
    "kernel": KernelRanker,
    "kernel-toppush": KernelTopPush,
    "trees": BaggedTrees,
    "diffusion": partial(ManifoldRanking, per_degree=True),
    "toppush": partial(TopPush, tol=1e-3),
    "bagging-toppush": BaggingTopPush,
    "one-class-svm": OneClassSvm,
    "biased-svm": BiasedSvm,
    "bagging-svm": BaggingSvm,
    "label-propagation": LabelPropagation,
    "manifold-ranking": ManifoldRanking,
}
DEFAULT = {
    "smoothed-kernel": 0.3,
    "local-kernel": 0.3,
    "kernel-toppush": 0.15,
    "diffusion": 0.15,
    "trees": 0.1,
}
"""Each member's weight before any example has been left out.

The smoothed kernel is best for classes of hundreds, and the local one for classes of a few dozen.
"""
