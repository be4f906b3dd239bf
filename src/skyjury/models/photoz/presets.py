"""What each photo-z preset fits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from skyjury.density.members import new_member
from skyjury.density.mixture import MixtureNetwork
from skyjury.density.stack import DensityStack
from skyjury.features.redshift import Observed
from skyjury.learning.folds import take

if TYPE_CHECKING:
    from skyjury.models.photoz.model import PhotoZ

MIXTURES = ["mdn", "mdn-sharp", "mdn-smooth"]
# The two kinds take turns, so that their training loops compile side by side.
NETWORKS = ["histogram", "mdn", "histogram-sharp", "mdn-sharp", "mdn-smooth"]
FEWEST_FOR_HISTOGRAMS = 5000  # rows; with fewer, the default has two networks of each mixture instead
FLEXCODES = ["flexcode-xgboost", "flexcode-forest", "flexcode-lasso", "flexcode-knn"]
GAP_ROWS = 100_000

# For each preset: its members, their settings, and the stack's.
PRESETS: dict[str, tuple[list[str], dict[str, Any], dict[str, Any]]] = {
    "default": (NETWORKS, {"networks": 1}, {}),
    "best": ([*NETWORKS, "mdn-peaked", "gpz", "flexcode-xgboost"], {"networks": 4}, {}),
    # Of 300 parts, 150 fit the members and 20 tune them; 100 fit the combiner and 20 tune it; 10 test.
    "paper": (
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


def new_stack(model: "PhotoZ", z: np.ndarray, noise_directions: np.ndarray) -> DensityStack:
    names, own, settings = PRESETS[model.preset]
    if model.preset == "default" and len(z) < FEWEST_FOR_HISTOGRAMS:
        names, own = MIXTURES, {}
    features = model.features_
    common = {
        "rescale": features.published,
        "noise_directions": noise_directions,
        "colours": features.colours,
    }
    members = [
        new_member(name, random_state=model.seed + k, **common | own)
        for k, name in enumerate(model.members or names)
    ]
    z_phot = model.z_phot if model.z_phot in (None, "auto", "stack") else f"z_{model.z_phot}"
    chosen: dict[str, Any] = {
        name: value for name, value in {"z_phot": z_phot, "combiner": model.combiner}.items() if value
    }
    return DensityStack(
        members,
        calibrate_along=features.colours,
        z_max=model.z_max or _rounded_up(1.05 * z.max() + 0.01),
        grid_points=model.grid_points,
        random_state=model.seed,
        **settings | chosen,
    )


def fit_gap_network(
    model: "PhotoZ", observed: Observed, z: np.ndarray, weight: np.ndarray | None, groups: np.ndarray | None
) -> MixtureNetwork:
    """Networks that answer rows with gaps, learnt from copies of the training rows with values hidden."""
    rng = np.random.default_rng(model.seed)
    source = np.resize(rng.permutation(len(z)), min(GAP_ROWS, 40 * len(z)))
    gapped = observed.take(source).with_random_gaps(rng)
    X = model.features_.matrix(gapped)
    noise, directions = model.features_.noise(gapped, X.shape[1])
    network = MixtureNetwork(
        effort=0.6, gain=2.0, rescale=False, noise_directions=directions, random_state=model.seed
    )
    return network.fit(
        X, z[source], take(weight, source), source if groups is None else groups[source], noise
    )


def _rounded_up(z: float) -> float:
    """To two significant figures."""
    unit = 10 ** (np.floor(np.log10(z)) - 1)
    return float(f"{np.ceil(z / unit) * unit:.2g}")
