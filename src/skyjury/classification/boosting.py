"""Boosted trees."""

import numpy as np

from skyjury.classification.base import ArrayClassifier, Seed
from skyjury.classification.inputs import TreeInputs
from skyjury.learning.folds import draw_seed
from skyjury.learning.trees import fit_booster, predict_booster
from skyjury.storage.schema import stored

MOST_TREES = 3000  # each round grows one for each class


@stored(
    "boosting-classifier",
    2,
    "trees length rate depth row_share feature_share penalty bins axes random_state n_features_in_ classes_ "
    "inputs_ booster_",
)
class BoostingClassifier(ArrayClassifier):
    """XGBoost on the log loss (Chen and Guestrin 2016).

    With no penalty and both fractions at 1, these are Friedman's (2001) gradient-boosted trees with Newton
    steps.

    Parameters
    ----------
    trees, bins
        The number of boosting rounds, and the most thresholds on one feature: 200 and 128, or 100 and 32 for
        few rows of many features or classes, where more cost much and gain nothing. Many classes have fewer
        rounds, which keeps the trees to 3,000.
    length
        A factor on the rounds, which leaves the rate as it is.
    rate, depth, penalty
        The learning rate, the trees' depth and the L2 penalty on leaf values. Each grows with the number of
        rows unless given.
    row_share, feature_share
        The fraction of the rows that each tree sees, and of the features that each split sees.
    axes
        Whether the trees also see the principal axes and linear discriminants, and so can cut obliquely.
    random_state
        Fixes every random choice.
    """

    def __init__(
        self,
        *,
        trees: int | None = None,
        length: float = 1.0,
        rate: float | None = None,
        depth: int | None = None,
        row_share: float = 0.7,
        feature_share: float = 0.3,
        penalty: float | None = None,
        bins: int | None = None,
        axes: bool = False,
        random_state: Seed = 0,
    ) -> None:
        self.trees = trees
        self.length = length
        self.rate = rate
        self.depth = depth
        self.row_share = row_share
        self.feature_share = feature_share
        self.penalty = penalty
        self.bins = bins
        self.axes = axes
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, groups: np.ndarray | None) -> None:
        size, classes = weight.sum() / 10_000, len(self.classes_)
        objective: dict[str, object] = {"objective": "binary:logistic"}
        if classes > 2:
            objective = {"objective": "multi:softprob", "num_class": classes}
        self.inputs_ = TreeInputs().fit(X, y, axes=self.axes)
        x = self.inputs_.transform(X)
        wide = size < 1 and X.shape[1] * (classes if classes > 2 else 1) > 200
        trees = self.trees or int(np.clip(MOST_TREES // classes, 20, 100 if wide else 200))
        self.booster_ = fit_booster(
            x,
            y,
            rounds=round(self.length * trees),
            sample_weight=weight,
            eta=self.rate or min(np.clip(17 * size**0.3, 9, 50) / trees, 0.5),
            max_depth=self.depth or int(np.clip(round(5.7 + 1.3 * np.log10(size)), 4, 8)),
            subsample=self.row_share,
            colsample_bynode=min(1, max(self.feature_share, 2.01 / x.shape[1])),
            reg_lambda=min(25 * size**0.5, 10) if self.penalty is None else self.penalty,
            min_child_weight=0.3,
            max_bin=self.bins or (32 if wide else 128),
            seed=draw_seed(self.random_state),
            **objective,
        )

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        p = predict_booster(self.booster_, self.inputs_.transform(X))
        return p if p.ndim == 2 else np.column_stack([1 - p, p])


def useful_features(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray, fraction: float, seed: int
) -> np.ndarray | None:
    """The places of the features whose splits lower the loss most, in a few deep trees.

    They are this `fraction` of all, but four at least. None if that leaves no feature out.
    """
    if (count := max(4, round(fraction * X.shape[1]))) >= X.shape[1]:
        return None
    trees = BoostingClassifier(
        trees=min(40, 400 // (y.max() + 1)) or 1,
        rate=0.2,
        depth=6,
        feature_share=0.6,
        penalty=1.0,
        bins=32,
        random_state=seed,
    )
    gain = trees.fit(X, y, weight).booster_.get_score(importance_type="total_gain")
    return np.sort(
        np.argsort([-np.sum(gain.get(f"f{j}", 0)) for j in range(X.shape[1])], kind="stable")[:count]
    )
