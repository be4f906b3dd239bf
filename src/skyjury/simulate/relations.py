"""Mock tables for regression, whose true relations are known."""

import numpy as np
import pyarrow as pa

SLOPE, INTERCEPT, SCATTER = 4.4, 8.4, 0.3


def black_holes(n: int, *, seed: int = 0, first_id: int = 1) -> pa.Table:
    """Black hole masses with error bars, against their galaxies' velocity dispersions.

    log_mass = 8.4 + 4.4 log10(sigma / 200 km/s), with an intrinsic scatter of 0.3 dex.
    """
    rng = np.random.default_rng(seed)
    sigma, errors = 10 ** rng.uniform(1.8, 2.55, n), rng.uniform(0.05, 0.35, n)
    log_mass = INTERCEPT + SLOPE * np.log10(sigma / 200) + rng.normal(0, np.hypot(SCATTER, errors))
    columns = {"sigma": sigma.round(2), "log_mass": log_mass.round(3), "log_mass_err": errors.round(3)}
    return pa.table({"object_id": np.arange(first_id, first_id + n)} | columns)
