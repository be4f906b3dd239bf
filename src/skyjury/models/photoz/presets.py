"""What each photo-z preset fits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skyjury.density.base import DensityEstimator
from skyjury.density.members import MEMBERS
from skyjury.learning.members import MemberChoice, Preset

MIXTURES = ["mdn", "mdn-sharp", "mdn-smooth"]
# The two kinds take turns, so that their training loops compile side by side.
NETWORKS = ["histogram", "mdn", "histogram-sharp", "mdn-sharp"]
FLEXCODES = ["flexcode-xgboost", "flexcode-forest", "flexcode-lasso", "flexcode-knn"]
FEWEST_FOR_HISTOGRAMS = 5000  # rows; with fewer, the default has two networks of each mixture instead


@dataclass(frozen=True)
class Protocol:
    members: Sequence[str]
    settings: dict[str, Any]  # of every member that knows them
    stack: dict[str, Any] = field(default_factory=dict)
    spare: bool = (
        False  # whether members without weight are kept, for galaxies fainter than the labelled ones
    )


PRESETS = {
    "default": Protocol([*NETWORKS, "sed"], {"networks": 1}, {"tolerance": 0.003}),
    "best": Protocol(
        [*NETWORKS, "mdn-smooth", "mdn-peaked", "gpz", "flexcode-xgboost", "sed"], {"networks": 4}
    ),
    # Of 300 parts, 150 fit the members and 20 tune them; 100 fit the combiner and 20 tune it; 10 test.
    "paper": Protocol(
        [*FLEXCODES, "gpz"],
        {"tuning_share": 20 / 170, "colours": 0},
        {
            "shares": (120 / 300, 10 / 300),
            "combiner": "weighted",
            "calibrate": False,
            "z_phot": "stack",
            "points_only": ["gpz"],
        },
    ),
}
FOR_FEW_ROWS = Protocol([*MIXTURES, "sed"], {}, {"tolerance": 0.003}, spare=True)


def protocol_for(preset: str, rows: int) -> Protocol:
    return FOR_FEW_ROWS if preset == "default" and rows < FEWEST_FOR_HISTOGRAMS else PRESETS[preset]


def new_members(
    protocol: Protocol, given: Sequence[MemberChoice] | None, seed: int, **of_features: object
) -> dict[str, DensityEstimator]:
    """Unfitted members, each with its own seed, and with what it must know of the features."""
    preset: Preset = {name: {} for name in protocol.members}
    members = MEMBERS.resolve(given, preset, random_state=seed, **of_features | protocol.settings)
    for k, (choice, member) in enumerate(zip(given or protocol.members, members.values(), strict=True)):
        known = member.get_params(deep=False)
        if isinstance(choice, str):
            member.set_params(random_state=seed + k)
        member.set_params(
            **{key: of_features[key] for key in ("noise_directions", "filters", "leeway") if key in known}
        )
    return members


def rounded_up(z: float) -> float:
    """To two significant figures."""
    unit = 10 ** (np.floor(np.log10(z)) - 1)
    return float(f"{np.ceil(z / unit) * unit:.2g}")
