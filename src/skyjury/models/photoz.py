"""Photometric redshifts on tables."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skyjury.density.blend import Blend
from skyjury.density.points import ESTIMATES
from skyjury.density.scored import Scored, member_losses
from skyjury.errors import InputError
from skyjury.features.naming import find_redshift
from skyjury.features.redshift import Observed, RedshiftFeatures
from skyjury.flags import Flag
from skyjury.io.catalog import Catalog
from skyjury.io.labels import Joined
from skyjury.io.sample import sample_rows
from skyjury.learning.domain import TrainingDomain
from skyjury.learning.likeness import copies
from skyjury.learning.shift import estimate_shift
from skyjury.models import photoz_report as reports
from skyjury.models.base import TableModel, listed
from skyjury.models.labelled import Labelled
from skyjury.models.nz import RedshiftDistribution, redshift_distribution
from skyjury.models.output import Answers, Column
from skyjury.models.photoz_presets import fit_gap_network, new_stack
from skyjury.models.photoz_rows import choose_inputs, with_redshifts, with_z_band
from skyjury.report.document import Section
from skyjury.storable import storable

MAX_GRID_POINTS = 5001
FEWEST_OBJECTS = 10
APPLY_TO_ROWS = 100_000
COLUMNS = {
    "z_phot": "The redshift to use: {}",
    "z_mean": "Mean of the redshift density",
    "z_median": "Median of the redshift density",
    "z_mode": "Mode of the redshift density",
    "z_std": "Standard deviation of the redshift density",
    "z_q025": "2.5% quantile",
    "z_q16": "16% quantile",
    "z_q84": "84% quantile",
    "z_q975": "97.5% quantile",
    "odds": "Probability within 0.06 (1 + z_phot) of z_phot",
}
# The compact form: quantiles that crowd toward the tails, where a density changes fastest with the level.
LEVELS = np.round(np.sin(np.linspace(0, np.pi / 2, 41)) ** 2, 6)


@storable
class PhotoZ(TableModel):
    """Redshift densities from photometry. See `TableModel` for the options that all jobs share.

    Parameters
    ----------
    bands, kind, deredden
        "COLUMN" or "COLUMN:ERROR" from blue to red, for names that are not recognised; which magnitudes to
        use where there are several kinds; whether to subtract Galactic extinction.
    extra
        Other columns to learn from beside the photometry, such as a size.
    z_max, grid_points
        The grid; by default from the training rows.
    z_phot
        "auto" takes the estimate with the best held-out scatter and outlier rate. "peak", "median", "mode"
        and "mean" pin it, and "stack" takes the point stack with the least squared risk.
    combiner
        "auto", "weighted", "gated" or "mean": see `DensityStack`.

    `predict` also takes `pdf=True` for densities on `grid_`, and `compact=True` for quantiles at `LEVELS`.
    """

    job = "photoz"
    title = "Photometric redshifts"

    def __init__(
        self,
        *,
        bands: Sequence[str] | None = None,
        kind: str | None = None,
        deredden: bool = False,
        extra: Sequence[str] | None = None,
        z_max: float | None = None,
        grid_points: int | None = None,
        z_phot: str | None = None,
        combiner: str | None = None,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        self.bands, self.kind, self.deredden, self.extra = listed(bands), kind, deredden, listed(extra)
        self.z_max, self.grid_points, self.combiner = z_max, grid_points, combiner
        self.z_phot = z_phot and z_phot.removeprefix("z_")
        points = ["auto", "stack", *(name.removeprefix("z_") for name in ESTIMATES)]
        for option, value, known in (
            ("z-phot", self.z_phot, points),
            ("combiner", combiner, ["auto", "weighted", "gated", "mean"]),
        ):
            if value and value not in known:
                raise InputError(f"--{option} cannot be {value!r}. Choose from {', '.join(known)}.")
        if z_max is not None and not 0 < z_max < np.inf:
            raise InputError(f"--z-max must be a positive number, not {z_max:g}.")
        if grid_points is not None and not 11 <= grid_points <= MAX_GRID_POINTS:
            raise InputError(
                f"--grid-points must be from 11 to the limit of {MAX_GRID_POINTS:,}, not {grid_points:,}."
            )

    @property
    def grid_(self) -> np.ndarray:
        """The redshifts at which the densities are given."""
        return np.linspace(0, float(f"{self.stack_.grid_[-1]:.6g}"), len(self.stack_.grid_))

    def nz(self, catalog: Any, **options: Any) -> RedshiftDistribution:
        """n(z) per bin of `z_phot`. `models.nz.redshift_distribution` lists the options."""
        return redshift_distribution(self, catalog, **options)

    def _find_target(self, table: pa.Table, source: str) -> str:
        return find_redshift(table)

    def _join(
        self, table: pa.Table, labels: Catalog, id: str | None, target: str | None, radius: float
    ) -> Joined:
        return with_z_band(super()._join(table, labels, id, target, radius), table)

    def _fit(
        self, rows: Labelled, apply_to: Catalog | None, executor: Executor | None
    ) -> tuple[Labelled, list[Section]]:
        rows, z = with_redshifts(self, rows, training=True)
        self.reader_ = choose_inputs(self, rows, self._not_features(rows))
        self.inputs_ = self.reader_.columns
        rows, z, observed = self._measured(rows, z)
        # Without groups, rows with the same measurements are one object: a copy must not score its twin.
        groups: np.ndarray | None = rows.groups
        if groups is None:
            groups = copies(np.hstack([observed.magnitude, observed.extra]))[1]
        if (objects := len(np.unique(groups))) < FEWEST_OBJECTS:
            raise InputError(
                f"{rows.name} has {objects} usable objects, and a fit needs at least {FEWEST_OBJECTS}."
            )
        groups = None if objects == len(z) else groups
        self.features_ = RedshiftFeatures(self.reader_, observed, z, published=self.preset == "paper")
        X, shift = self.features_.matrix(observed), None
        self.domain_ = TrainingDomain().fit(self.features_.domain(X, observed))
        if apply_to is not None:
            sample = sample_rows(apply_to, self.inputs_, APPLY_TO_ROWS, self.seed)
            self._check(sample, apply_to.name)
            theirs = self.reader_.observe(sample)
            if (~theirs.blank).sum() < FEWEST_OBJECTS:
                raise InputError(f"{apply_to.name} has too few rows with photometry to serve as --apply-to.")
            catalog = self.features_.matrix(theirs.take(~theirs.blank))
            shift = estimate_shift(
                X, catalog, sample_weight=rows.weight, groups=groups, seed=self.seed, executor=executor
            )

        noise, directions = self.features_.noise(observed, X.shape[1])
        self.stack_ = new_stack(self, z, directions)
        self.stack_.fit(X, z, rows.weight, groups, shift and shift.weight, noise, executor)
        self.gap_network_ = fit_gap_network(self, observed, z, rows.weight, groups)
        self.scores_, sections = reports.on_fit(self, rows, observed, shift)
        return rows, sections

    def _answer(self, table: pa.Table, pdf: bool = False, compact: bool = False) -> Answers:
        observed = self.reader_.observe(table)
        X, blank = self.features_.matrix(observed), observed.blank
        levels = LEVELS[1:-1].tolist() if compact else ()
        found: dict[str, np.ndarray] = {}
        for rows, blend, z_phot in self._routes(X, observed):
            for name, values in blend.answer(X[rows], z_phot, pdf=pdf, levels=levels).items():
                if len(rows) == len(X):
                    found[name] = values
                else:
                    found.setdefault(name, np.empty((len(X), *values.shape[1:]), np.float32))[rows] = values
        columns = {name: Column(found[name], about.format(self._estimate)) for name, about in COLUMNS.items()}
        if pdf:
            about = f"Redshift density at {len(self.grid_)} even steps from 0 to {self.grid_[-1]:g}"
            columns["pdf"] = Column(found["pdf"], about)
        if compact:
            about = f"Redshifts at the levels sin^2(pi k / {2 * (len(LEVELS) - 1)}), for k from 0"
            columns["quantiles"] = Column(_with_ends(found["quantiles"], self.stack_.grid_), about)
        for column in columns.values():
            column.values[blank] = np.nan
        outside = self.domain_.outside(self.features_.domain(X, observed)) & ~blank
        return Answers(
            columns,
            {Flag.MISSING: self.features_.lacking(observed), Flag.OUTSIDE: outside, Flag.NO_ANSWER: blank},
        )

    def _evaluate(self, rows: Labelled) -> tuple[Labelled, dict[str, Any], list[Section]]:
        rows, z, observed = self._measured(*with_redshifts(self, rows, training=False))
        X = self.features_.matrix(observed)
        scored = Scored.of(self._routes(X, observed), X, z, rows.weight, rows.groups)
        scored.member_losses = member_losses(self.stack_.members_, self.stack_.grid_, X, z)
        return rows, *reports.on_evaluation(self, scored, observed)

    def _routes(self, X: np.ndarray, observed: Observed) -> list[tuple[np.ndarray, Blend, str | np.ndarray]]:
        """Who answers which rows: the stack, but for those with a gap that it never learnt to expect."""
        gapped = observed.gaps[:, self.features_.rare].any(axis=1)
        routes = []
        if not gapped.all() or not len(X):
            whole = np.flatnonzero(~gapped)
            routes.append((whole, self.stack_.blend_, self.stack_.point_estimate(X[whole])))
        if gapped.any():
            z_phot = self.stack_.z_phot_ if self.stack_.z_phot_ in ESTIMATES else "z_mean"
            routes.append((np.flatnonzero(gapped), Blend([self.gap_network_], self.stack_.grid_), z_phot))
        return routes

    def _measured(self, rows: Labelled, z: np.ndarray) -> tuple[Labelled, np.ndarray, Observed]:
        self._check(rows.table, rows.name)
        observed = self.reader_.observe(rows.table)
        kept = ~observed.blank
        return rows.drop(~kept, "have no measurement in any band"), z[kept], observed.take(kept)

    def _check(self, table: pa.Table, source: str) -> None:
        if self.reader_.photometry:
            self.reader_.photometry.check(table, source)

    @property
    def _estimate(self) -> str:
        """What `z_phot` is, in words."""
        name = self.stack_.z_phot_
        if name in ("mean stack", "median stack"):
            return f"the {name.split()[0]} of all the members' estimates"
        return (
            "the mean of the density's main peak"
            if name == "z_peak"
            else name
            if name in ESTIMATES
            else f"the {name}"
        )

    def provenance(self, command: str = "") -> dict[str, str]:
        return super().provenance(command) | {"z_phot": self._estimate}

    def _open_output(
        self, out: Path, overwrite: bool, provenance: dict[str, str], options: dict[str, Any]
    ) -> tuple[AbstractContextManager[Any], dict[str, Any]]:
        if out.suffix.lower() != ".hdf5":
            return super()._open_output(out, overwrite, provenance, options)
        from skyjury.io.qp import open_qp_writer

        compact = bool(options.get("compact"))
        axis = {"levels": LEVELS} if compact else {"grid": self.grid_}
        return open_qp_writer(out, overwrite=overwrite, provenance=provenance, **axis), options | {
            "pdf": not compact
        }

    def _batch_rows(self, options: dict[str, Any]) -> int:
        return self.batch_rows // 2 if options.get("pdf") else self.batch_rows


def _with_ends(inner: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Levels 0 and 1 too. At the grid's ends, they would smear the outermost 0.15% over all of it."""
    first, last = 3 * inner[:, :1] - 2 * inner[:, 1:2], 3 * inner[:, -1:] - 2 * inner[:, -2:-1]
    return np.hstack([np.maximum(first, grid[0]), inner, np.minimum(last, grid[-1])])
