"""The jury that each preset, or a user's own list of members, stands for."""

from collections.abc import Sequence
from typing import Any

from skyjury.ranking.jury import JuryRanker
from skyjury.ranking.members import DEFAULT, MEMBERS

PRESETS = ("default", "best", "paper")
_LONGER: dict[str, dict[str, int]] = {
    "smoothed-kernel": {"bag_size": 1500},
    "kernel-toppush": {"bags": 100},
    "trees": {"bags": 400},
}


def new_jury(preset: str, members: Sequence[Any] | None, seed: int) -> JuryRanker:
    """`members` are names or estimators."""
    jury = JuryRanker(random_state=seed, **{"shortlist": 12_000} if preset == "best" else {})
    if not members and preset != "paper":
        members, jury.priors = list(DEFAULT), list(DEFAULT.values())
    longer = _LONGER if preset == "best" else {}
    jury.estimators = [
        (m, MEMBERS[m]().set_params(**longer.get(m, {}))) if isinstance(m, str) else (type(m).__name__, m)
        for m in members or ["bagging-toppush"]
    ]
    return jury
