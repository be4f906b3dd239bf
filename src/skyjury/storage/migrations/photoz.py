"""Older versions of the photo-z model."""

import numpy as np

from skyjury.storage.migrations.steps import migrates, renamed, without
from skyjury.storage.schema import Fields, Record


@migrates("photoz-model", 1)
def _model(old: Fields) -> Record:
    """The network for missing bands answered alone, and only rows that lacked one."""
    colours, grid = old["features_"], old["stack_"].fields["grid_"]
    ramps = {"starts": np.empty(0), "widths": np.empty(0), "odd_colours": 0.0}
    reach = Record("label-reach", 1, {"domain": old["domain_"], "rare": colours.fields["rare"]} | ramps)
    nowhere: Fields = {
        "unlabelled": np.zeros_like(grid),
        "spare": [],
        "bands": None,
        "doubt": 1.0,
        "odds": 1.0,
        "least_weight": 0.0,
    }
    new: Fields = {
        "features_": Record("photoz-features", 1, {"colours": colours, "fluxes": None, "reach": reach}),
        "extrapolator_": Record(
            "extrapolator", 1, {"networks": [old["gap_network_"]], "grid": grid} | nowhere
        ),
        "misfit_": None,
        "nz_calibration_": None,
        "filters": {},
        "zero_points": False,
        "all_folds": False,
    }
    return Record("photoz-model", 2, {"spectra_": None} | without(old, "domain_", "gap_network_") | new)


@migrates("redshift-features", 1)
def _features(old: Fields) -> Record:
    pairs = [
        (k, code) for k, count in enumerate(old["categories"]) for code in (range(count) if count else [-1])
    ]
    columns, codes = np.array(pairs, np.intp).reshape(-1, 2).T
    one_hot = Record("one-hot", 1, {"columns": columns, "codes": codes})
    extras = Record("redshift-extras", 1, {"scaler": old["extra_scaler"], "one_hot": one_hot})
    return Record(
        "redshift-features", 2, without(old, "rare", "categories", "extra_scaler") | {"extras": extras}
    )


@migrates("mixture-network", 1)
def _mixture(old: Fields) -> Record:
    return Record(
        "mixture-network", 2, old | ({"squarings_": 4, "least_log_width_": -6.0} if "layers_" in old else {})
    )


@migrates("histogram-network", 1)
def _histogram(old: Fields) -> Record:
    return Record("histogram-network", 2, old | ({"blur_": 0.6, "detail_": 0.25} if "layers_" in old else {}))


@migrates("density-calibration", 1)
def _calibration(old: Fields) -> Record:
    return Record("density-calibration", 2, old | {"least_factor": 0.2})


@migrates("density-weights", 1)
def _weights(old: Fields) -> Record:
    return Record("density-weights", 2, renamed(old, base="shares") | {"paired": 16})


@migrates("density-stack", 1)
def _stack(old: Fields) -> Record:
    return Record("density-stack", 2, old | {"tolerance": 0.0})
