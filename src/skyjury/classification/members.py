"""The members by name. A new member is a file with an `ArrayClassifier`, and a line in `MEMBERS`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from skyjury.classification.boosting import BoostingClassifier
from skyjury.classification.combiners import FEW_ROWS
from skyjury.classification.forest import ForestClassifier
from skyjury.classification.linear import LinearClassifier
from skyjury.classification.network import NetworkClassifier
from skyjury.classification.svm import SupportVectorClassifier


class Member(NamedTuple):
    make: Callable[..., Any]
    grid: dict[str, list[Any]]  # the settings that a grid search tries
    quick: dict[str, Any]  # cheaper settings for its trials


_plain_trees = partial(
    BoostingClassifier, trees=200, rate=0.04, depth=3, row_share=1.0, feature_share=1.0, penalty=0.0
)

MEMBERS = {
    "xgboost": Member(BoostingClassifier, {"depth": [3, 5, 7]}, {"trees": 60}),
    "forest": Member(
        ForestClassifier, {"depth": [7, 12], "feature_share": [None, 0.7]}, {"trees": 20, "bins": 256}
    ),
    "mlp": Member(NetworkClassifier, {"decay": [0.2, 0.6, 2.0]}, {"networks": 1}),
    "svm": Member(SupportVectorClassifier, {"C": [1.0, 10.0, 100.0]}, {"exact_rows": 300, "centres": 150}),
    "linear": Member(LinearClassifier, {"C": [0.03, 0.3, 3.0]}, {}),
    "gbdt": Member(_plain_trees, {"depth": [2, 3, 5]}, {}),
}


def new_member(name: str, seed: int, **settings: Any) -> Any:
    member = MEMBERS[name].make(**settings)
    return member.set_params(random_state=seed) if "random_state" in member.get_params() else member


def default_members(rows: int, seed: int) -> list[tuple[str, Any]]:
    """With many rows only the boosted trees and the network earn a weight."""
    names = ["xgboost", "forest", "mlp", "svm", "linear"] if rows <= FEW_ROWS else ["xgboost", "mlp"]
    return [(name, new_member(name, seed)) for name in names]
