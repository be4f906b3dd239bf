"""The members by name. A new member is a file with a `BayesianRegressor`, and a line in `MEMBERS`."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from typing import Any

from sklearn.pipeline import Pipeline

from skyjury.errors import InputError, check_choice
from skyjury.regression.base import BayesianRegressor
from skyjury.regression.irevr import IREVR, PublishedIREVR
from skyjury.regression.revr import REVR, PublishedREVR
from skyjury.regression.rvr import RVR, PublishedRVR

MEMBERS: dict[str, Callable[..., BayesianRegressor]] = {
    "revr": REVR,
    "rvr": RVR,
    "irevr": IREVR,
    "revr-no-logs": partial(REVR, logs=False),
}
PUBLISHED = {"revr": PublishedREVR, "rvr": PublishedRVR, "irevr": PublishedIREVR}
SETTINGS: dict[str, dict[str, Any]] = {"default": {}, "best": {"max_centres": 2500}, "paper": {"logs": True}}


def new_members(members: Sequence[Any] | None, preset: str, **settings: Any) -> dict[str, Any]:
    """Unfitted members by name: those given, as names or estimators, or else the preset's."""
    known = PUBLISHED if preset == "paper" else MEMBERS
    chosen: dict[str, Any] = {}
    for member in members or (["revr"] if preset == "default" else known):
        if not isinstance(member, str):
            last = member[-1] if isinstance(member, Pipeline) else member
            if not hasattr(last, "predict") or "return_std" not in signature(last.predict).parameters:
                raise InputError(f"{member!r} cannot be a member: its `predict` must take `return_std`.")
            chosen[f"{type(member).__name__} {len(chosen) + 1}"] = member
        else:
            check_choice("member", name := member.lower(), known)
            chosen[name] = known[name](**SETTINGS[preset], **settings)
    return chosen
