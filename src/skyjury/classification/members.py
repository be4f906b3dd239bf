"""The members by name. A new member is a file with an `ArrayClassifier`, and a line in `MEMBERS`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from skyjury.classification.base import ArrayClassifier, Settings
from skyjury.classification.boosting import BoostingClassifier
from skyjury.classification.combiners import FEW_ROWS
from skyjury.classification.forest import ForestClassifier
from skyjury.classification.linear import LinearClassifier
from skyjury.classification.mixture import MixtureClassifier
from skyjury.classification.network import NetworkClassifier
from skyjury.classification.settings import Ladder
from skyjury.classification.svm import SupportVectorClassifier

SMALL, MANY_ROWS, MANY_CLASSES = 1500, 100_000, 20


class Member(NamedTuple):
    make: Callable[..., ArrayClassifier]
    grid: Mapping[str, Sequence[object]]  # the settings that a grid search tries
    quick: Settings  # cheaper settings for trials
    ladders: Sequence[Ladder] = ()  # the settings that held-out folds choose among


_plain_trees = partial(
    BoostingClassifier, trees=200, rate=0.04, depth=3, row_share=1.0, feature_share=1.0, penalty=0.0, bins=128
)
_DEEP = {"feature_share": 0.8, "depth": 8, "penalty": 1.0}  # for classes that turn on interactions
_NETWORK_LADDERS: list[Ladder] = [
    [{"feature_fraction": 0.3}, {"feature_fraction": 0.1}],
    [{"axes": False}],
    [{"regularisation": 0.3}, {"regularisation": 0.1, "length": 3}, {"regularisation": 0.03, "length": 8}],
    [{"regularisation": 2.5}],
    [{"length": 2.5}, {"length": 6}],
    [{"noisy_fraction": 0.5}],
]

MEMBERS = {
    "xgboost": Member(
        BoostingClassifier, {"depth": [3, 5, 7]}, {"trees": 60}, [[_DEEP, _DEEP | {"length": 3}]]
    ),
    "oblique": Member(
        partial(BoostingClassifier, axes=True, penalty=2.0), {"depth": [3, 5, 7]}, {"trees": 60}
    ),
    "forest": Member(
        ForestClassifier, {"depth": [7, 12], "feature_share": [None, 0.7]}, {"trees": 20, "bins": 256}
    ),
    "mlp": Member(NetworkClassifier, {"decay": [0.2, 0.6, 2.0]}, {"networks": 1}, _NETWORK_LADDERS),
    "mixture": Member(
        MixtureClassifier,
        {"components": [1, 4, 16]},
        {},
        [[{"feature_fraction": fraction} for fraction in (0.4, 0.2, 0.1)]],
    ),
    "svm": Member(
        SupportVectorClassifier,
        {"C": [1.0, 10.0, 100.0]},
        {"exact_rows": 300, "centres": 150},
        [[{"axes": True}], [{"C": 10.0}, {"C": 100.0}]],
    ),
    "svm-range": Member(
        partial(SupportVectorClassifier, inputs="range", C=10.0, exact_rows=SMALL),
        {"C": [1.0, 10.0, 100.0]},
        {},
    ),
    "linear": Member(
        LinearClassifier, {"C": [0.03, 0.3, 3.0]}, {}, [[{"C": 0.05}], [{"C": 5.0}, {"C": 50.0}]]
    ),
    "gbdt": Member(_plain_trees, {"depth": [2, 3, 5]}, {}),
}


def default_members(rows: int, features: int, classes: int) -> list[str]:
    """The members that earn their time on a table of this size, in the order in which they are searched.

    Trees and the SVM are fitted once for each class, so many classes leave fewer of them.
    """
    wanted = {
        "mixture": rows < MANY_ROWS and features <= 1000,
        "svm": rows <= FEW_ROWS and classes <= MANY_CLASSES,
        "svm-range": rows <= SMALL and classes <= MANY_CLASSES,
        "linear": rows <= FEW_ROWS,
        "mlp": True,
        "xgboost": True,
        "oblique": rows < MANY_ROWS and classes <= MANY_CLASSES,
        "forest": rows <= FEW_ROWS and (classes == 2 or classes * features <= 60),
    }
    return [name for name in wanted if wanted[name]]


def new_member(name: str, seed: int) -> ArrayClassifier:
    member = MEMBERS[name].make()
    return member.set_params(random_state=seed) if "random_state" in member.get_params() else member
