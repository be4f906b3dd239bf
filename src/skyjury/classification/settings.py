"""A member's regularisation, training length and inputs, chosen once on held-out folds."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone

from skyjury.classification.base import Settings, aligned_probabilities
from skyjury.classification.combiners import fit_pool, log_votes, pooled
from skyjury.classification.metrics import losses
from skyjury.classification.rows import Rows
from skyjury.learning.averages import mean_and_error
from skyjury.learning.folds import take
from skyjury.learning.parallel import run_all

Ladder: TypeAlias = Sequence[Settings]
"""Settings that go ever further in one direction."""

FEWEST_ROWS, MOST_ROWS = 500, 50_000  # fewer cannot tell settings apart, and more would take minutes
FAR_BEHIND = 1.5  # times another member's log loss, at which a member will get next to no weight


class Choice(NamedTuple):
    """What the search found for one member."""

    settings: dict[str, object]
    trial: BaseEstimator  # unfitted: the member with those settings, as cheap as it was in the trials
    blind: list[BaseEstimator]  # its fits without each of the first folds, which need not be made again
    loss: float = np.inf  # on those folds, once calibrated


def choose_settings(
    member: BaseEstimator,
    ladders: Sequence[Ladder],
    data: Rows,
    rows: int,
    executor: Executor | None = None,
    rival: float = np.inf,
) -> Choice:
    """Climb each ladder for as long as the calibrated log loss falls by more than its standard error.

    Two folds are held out, or as many as have `rows` rows. So few trials, each with that margin, leave the
    score of those rows all but unbiased. A ladder is skipped if an earlier one has changed its first setting.
    All are skipped for a member that starts far behind the log loss of a `rival`.

    A member may offer `_trial_settings(features, noisy)`, which all trials keep, to be few and cheap.
    """
    if not ladders or not FEWEST_ROWS <= round(data.weight.sum()) <= MOST_ROWS:
        return Choice({}, member, [])
    folds = range(data.folds)[
        : max(2, 1 + int(np.searchsorted(np.bincount(data.fold, data.weight).cumsum(), rows)))
    ]
    fixed = (
        member._trial_settings(data.X.shape[1], data.noisy is not None)
        if hasattr(member, "_trial_settings")
        else {}
    )
    held = data.fold < len(folds)
    y, weight = data.y[held], data.weight[held]

    def trial(settings: dict[str, object]) -> tuple[Choice, np.ndarray]:
        tried = clone(member).set_params(**fixed | settings)
        blind = run_all([data.fitting(tried, k) for k in folds], executor)
        p = np.empty((len(data.X), data.y.max() + 1))
        for k, fitted in enumerate(blind):
            p[data.fold == k] = aligned_probabilities(fitted, data.X[data.fold == k], p.shape[1])
        scores = log_votes(p[held, None])
        found = losses(y, pooled(*fit_pool(scores, y, weight), scores))
        return Choice(settings, tried, blind, np.average(found, weights=weight)), found

    best, least = trial({})
    for ladder in ladders if best.loss < FAR_BEHIND * rival else []:
        for settings in [] if next(iter(ladder[0])) in best.settings | fixed else ladder:
            changed, found = trial({**best.settings, **settings})
            gain, error = mean_and_error(least - found, weight, take(data.groups, held))
            if gain <= error:
                break
            best, least = changed, found
    return best
