"""The members by name. A new member is a file with a `DensityEstimator`, and a line in `MEMBERS`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from skyjury.density.base import DensityEstimator
from skyjury.density.flexcode import FlexCode
from skyjury.density.gpz import GPz
from skyjury.density.histogram import HistogramNetwork
from skyjury.density.mixture import MixtureNetwork
from skyjury.density.network import DensityNetwork
from skyjury.errors import check_choice
from skyjury.learning.folds import fit_rows

MEMBERS: dict[str, Callable[..., DensityEstimator]] = {
    # How much detail a survey rewards differs widely, so there are networks of several tempers to weigh.
    "mdn": partial(MixtureNetwork, gain=3.0, smoothing=1.0, noise_share=0.55, effort=0.9),
    "mdn-sharp": partial(MixtureNetwork, gain=6.0, smoothing=3.0, noise_share=0.4, effort=0.9),
    "mdn-smooth": partial(MixtureNetwork, gain=1.5, smoothing=4.0, noise_share=0.3, jitter=0.04, effort=0.6),
    "mdn-peaked": partial(MixtureNetwork, gain=4.0, smoothing=2.5, width=96, components=24),
    "histogram": partial(HistogramNetwork, gain=3.0, smoothing=1.0, noise_share=0.55, effort=0.6),
    "histogram-sharp": partial(HistogramNetwork, gain=4.0, smoothing=2.0, noise_share=0.45, effort=0.6),
    "gpz": GPz,
    "flexcode-xgboost": partial(FlexCode, "xgboost"),
    "flexcode-forest": partial(FlexCode, "forest"),
    "flexcode-lasso": partial(FlexCode, "lasso"),
    "flexcode-knn": partial(FlexCode, "knn"),
}


def new_member(member: Any, **settings: Any) -> tuple[str, DensityEstimator]:
    """A name and an unfitted member, from a name, an estimator, or a pair of both.

    A named member takes those of `settings` that it knows. Any other estimator with
    `predict_density(X, grid)` is used as it is, and a plain regressor goes inside a FlexCode.
    """
    if isinstance(member, str):
        name = member.strip().lower().replace("_", "-")
        check_choice("photoz member", name, MEMBERS)
        made = MEMBERS[name]()
        return name, made.set_params(
            **{key: settings[key] for key in settings.keys() & made.get_params().keys()}
        )
    name, estimator = member if isinstance(member, tuple) else (type(member).__name__, member)
    if isinstance(estimator, DensityNetwork) and "noise_directions" in settings:  # they go with the features
        return name, clone(estimator).set_params(noise_directions=settings["noise_directions"])
    if isinstance(estimator, DensityEstimator):
        return name, clone(estimator)
    return name, _Foreign(estimator) if hasattr(estimator, "predict_density") else FlexCode(estimator)


class _Foreign(DensityEstimator):
    """Lets a user's own density estimator be a member."""

    def __init__(self, estimator: Any, z_max: float | None = None) -> None:
        self.estimator, self.z_max = estimator, z_max

    def _fit(self, X: np.ndarray, z: np.ndarray, weight: np.ndarray) -> None:
        self.estimator_ = fit_rows(
            clone(self.estimator), X, z, sample_weight=weight if np.ptp(weight) else None
        )

    def encode(self, X: np.ndarray, grid: np.ndarray) -> np.ndarray:
        return np.asarray(self.estimator_.predict_density(X, grid), np.float32).clip(0)
