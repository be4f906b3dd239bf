"""Grid search, sequential backward selection and PCA, inside whatever rows a member is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone

from skyjury.classification.base import ArrayClassifier, aligned_probabilities
from skyjury.classification.inputs import StandardInputs
from skyjury.classification.metrics import log_loss
from skyjury.classification.validation import Splits
from skyjury.errors import InputError
from skyjury.learning.folds import draw_seed, fit_rows
from skyjury.storable import storable

STEPS = ("grid", "backward", "pca")
WEAK_COMPONENT = 0.05  # of the mean variance of the components
ONE_BY_ONE, MOST_FEATURES = 12, 200


@storable
@dataclass
class Subset:
    columns: list[int]

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.columns]


@storable
class Components:
    """The principal components of standardised features, without the weakest."""

    def __init__(self, X: np.ndarray) -> None:
        self.inputs = StandardInputs().fit(X)
        _, spread, axes = np.linalg.svd(self.inputs.transform(X), full_matrices=False)
        self.axes = axes[spread**2 >= WEAK_COMPONENT * np.mean(spread**2)]

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.inputs.transform(X) @ self.axes.T


@storable
class TunedClassifier(ArrayClassifier):
    """`estimator` with the settings and the feature space that have the least log loss on held-out rows.

    Of at most `search_rows` rows 30% are held out, and the winner is refitted on all rows. `steps` holds any
    of "grid" (every combination in `grid`), "backward" and "pca". With `impute`, gaps first become means.
    The choices are `settings_` and `space_`.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        grid: Mapping[str, Sequence[Any]] | None = None,
        steps: Sequence[str] = STEPS,
        impute: bool = False,
        search_rows: int = 2500,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.grid = grid
        self.steps = steps
        self.impute = impute
        self.search_rows = search_rows
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, groups: np.ndarray | None) -> None:
        seed = draw_seed(self.random_state)
        self.inputs_ = StandardInputs().fit(X) if self.impute else None
        X = self.inputs_.transform(X) if self.inputs_ else X
        (held,) = Splits(test_share=0.3).held_out(y, groups, seed)
        sample = np.random.default_rng(seed).permutation(len(X))[: self.search_rows]
        seen, unseen = sample[~held[sample]], sample[held[sample]]

        def fit(space: Any, settings: dict[str, Any], rows: Any) -> Any:
            return fit_rows(
                clone(self.estimator).set_params(**settings), space.transform(X), y, rows, weight, groups
            )

        def loss(space: Any, settings: dict[str, Any]) -> float:
            p = aligned_probabilities(fit(space, settings, seen), space.transform(X[unseen]), y.max() + 1)
            return log_loss(y[unseen], p, weight[unseen])

        grid = dict(self.grid or {}) if "grid" in self.steps else {}
        choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

        def search(space: Any) -> tuple[float, Any, dict[str, Any]]:
            return min(((loss(space, choice), space, choice) for choice in choices), key=lambda t: t[0])

        found = [search(Subset(list(range(X.shape[1]))))]
        if "backward" in self.steps:
            found.append(
                search(Subset(backward_selection(X.shape[1], lambda c: loss(Subset(c), found[0][2]))))
            )
        if "pca" in self.steps:
            found.append(search(Components(X[seen])))
        _, self.space_, self.settings_ = min(found, key=lambda t: t[0])
        self.estimator_ = fit(self.space_, self.settings_, slice(None))

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        X = self.inputs_.transform(X) if self.inputs_ else X
        return self.estimator_.predict_proba(self.space_.transform(X))


def backward_selection(features: int, loss: Callable[[list[int]], float]) -> list[int]:
    """Drop the least missed feature until one is left, and return the best subset on the way.

    Above `ONE_BY_ONE` features a step drops a quarter of them, which keeps the number of fits linear.
    """
    if features > MOST_FEATURES:
        raise InputError(
            f"Backward selection takes at most {MOST_FEATURES} features, not {features:,}. "
            "Choose fewer with --features, or use --tune grid,pca."
        )
    kept = list(range(features))
    path = [(loss(kept), kept)]
    while len(kept) > 1:
        losses = [loss(kept[:i] + kept[i + 1 :]) for i in range(len(kept))]
        step = len(kept) // 4 if len(kept) > ONE_BY_ONE else 1
        kept = [kept[i] for i in np.sort(np.argsort(losses)[step:])]
        path.append((min(losses) if step == 1 else loss(kept), kept))
    return min(reversed(path), key=lambda entry: entry[0])[1]
