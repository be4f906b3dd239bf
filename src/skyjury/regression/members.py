"""The members by name. A new member is a file with a `BayesianRegressor`, and a line in `MEMBERS`."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature

from sklearn.base import BaseEstimator

from skyjury.errors import InputError
from skyjury.learning.members import MemberChoice, Members, Preset
from skyjury.regression.irevr import IREVR, PublishedIREVR
from skyjury.regression.linear import LinearRelation
from skyjury.regression.revr import REVR, PublishedREVR
from skyjury.regression.rvr import RVR, PublishedRVR

MEMBERS: dict[str, Callable[[], BaseEstimator]] = {
    "revr": REVR,
    "rvr": RVR,
    "irevr": IREVR,
    "revr-no-logs": partial(REVR, logs=False),
    "linear": LinearRelation,
}
PUBLISHED: dict[str, Callable[[], BaseEstimator]] = {
    "revr": PublishedREVR,
    "rvr": PublishedRVR,
    "irevr": PublishedIREVR,
}
PRESETS: dict[str, Preset] = {
    "default": {"revr": {}},
    "best": {name: {"max_centres": 2500} for name in ("revr", "rvr", "irevr", "revr-no-logs")},
    "paper": {name: {"logs": True} for name in PUBLISHED},
}


def new_members(
    given: Sequence[MemberChoice] | None, preset: str, **settings: object
) -> dict[str, BaseEstimator]:
    """Unfitted members by name: those given, as names or estimators, or else the preset's."""
    named = PUBLISHED if preset == "paper" else MEMBERS
    return Members("regress", named, _adopt).resolve(given, PRESETS[preset], **settings)


def _adopt(estimator: BaseEstimator) -> BaseEstimator:
    from sklearn.pipeline import Pipeline

    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if not hasattr(last, "predict") or "return_std" not in signature(last.predict).parameters:
        raise InputError(f"{estimator!r} cannot be a member: its `predict` must take `return_std`.")
    return estimator
