"""The rankers by name, and the juries made of them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from skyjury.ranking.base import Ranker
from skyjury.ranking.diffusion import LabelPropagation, ManifoldRanking
from skyjury.ranking.kernel import KernelRanker, KernelTopPush, SmoothedKernelRanker
from skyjury.ranking.matched import MatchedFilter
from skyjury.ranking.svm import BaggingSvm, BiasedSvm, OneClassSvm
from skyjury.ranking.toppush import BaggingTopPush, TopPush
from skyjury.ranking.trees import BaggedTrees

MEMBERS: dict[str, Callable[[], Ranker]] = {
    "smoothed-kernel": SmoothedKernelRanker,
    "kernel": KernelRanker,
    "kernel-toppush": KernelTopPush,
    "trees": BaggedTrees,
    "diffusion": partial(ManifoldRanking, focus=0.5),
    "angular-diffusion": partial(ManifoldRanking, focus=0.5, angular=True),
    "matched-filter": MatchedFilter,
    "toppush": partial(TopPush, tol=1e-3),
    "bagging-toppush": BaggingTopPush,
    "one-class-svm": OneClassSvm,
    "biased-svm": BiasedSvm,
    "bagging-svm": BaggingSvm,
    "label-propagation": LabelPropagation,
    "manifold-ranking": ManifoldRanking,
}
DEFAULT = ["smoothed-kernel", "kernel", "kernel-toppush", "trees", "diffusion", "angular-diffusion"]
_LONGER = {
    "smoothed-kernel": {"bag_size": 2000},
    "kernel": {"bag_size": 2000},
    "kernel-toppush": {"bags": 100},
    "trees": {"bags": 400},
}

PRESETS: dict[str, tuple[dict[str, dict], dict[str, Any]]] = {
    "default": ({name: {} for name in DEFAULT}, {}),
    "best": ({name: _LONGER.get(name, {}) for name in DEFAULT}, {"shortlist": 12_000}),
    "paper": ({"bagging-toppush": {}}, {}),
}
"""Each preset's members with their settings, and the settings of its jury."""
