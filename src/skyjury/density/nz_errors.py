"""What the labelled rows say about the mean and the width of a sum of densities, and how surely.

Labelled rows are weighted to look like a bin, cell by cell. Their true redshifts less their densities' means
correct the sum, which makes it doubly robust. Their true redshifts alone are the direct calibration (Lima et
al. 2008).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from skyjury.density.blend import Answers
from skyjury.density.nz import LABELS_END, Tallies, Tomography
from skyjury.density.sed.inner_test import InnerTest
from skyjury.storage.schema import stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ROWS_PER_CELL, MOST_STRIPS = 10, 250
UNSEEN_ERROR = 0.25  # of the inner test's widths: a survey lies farther from its labels than that test can go
MORE_DISTANT = 1.5  # a factor on the error of extrapolating, beyond the labelled redshifts
UNTESTED_DOUBT = 0.5  # see `NzCalibration.doubt`
NEIGHBOURING_BINS = 0.5  # the correlation between the errors of extrapolating in any two bins


@stored("nz-cells", 1, "z_phot magnitude odds")
@dataclass(frozen=True)
class Cells:
    """Strips of z_phot, each split by magnitude and then by odds, that hold equally many labelled rows."""

    z_phot: np.ndarray  # (strips - 1,): the edges between them
    magnitude: np.ndarray  # (strips,)
    odds: np.ndarray  # (strips * 2, levels - 1)

    @classmethod
    def learn(cls, answers: Answers, magnitude: np.ndarray) -> Self:
        def edges(values: np.ndarray, count: int) -> np.ndarray:
            return np.quantile(values if len(values) else [0], np.arange(1, count) / count)

        def telling(name: str, least: float) -> float:
            """How many parts differ by enough to matter. More would only sort the rows by their folds."""
            return np.ptp(np.quantile(answers[name], [0.02, 0.98])) / least

        widths = telling("z_phot", 0.2 * np.median(answers["z_std"]))
        strips = int(np.clip(min(len(magnitude) // (4 * ROWS_PER_CELL), widths), 1, MOST_STRIPS))
        levels = int(
            np.clip(min(len(magnitude) // (2 * strips * ROWS_PER_CELL), telling("odds", 0.05)), 1, 5)
        )
        z_phot = edges(answers["z_phot"], strips)
        strip = np.searchsorted(z_phot, answers["z_phot"])
        middles = np.array([edges(magnitude[strip == k], 2)[0] for k in range(strips)])
        half = 2 * strip + (magnitude > middles[strip])
        return cls(
            z_phot, middles, np.array([edges(answers["odds"][half == k], levels) for k in range(2 * strips)])
        )

    @property
    def count(self) -> int:
        return len(self.odds) * (self.odds.shape[1] + 1)

    def __call__(self, answers: Answers, magnitude: np.ndarray) -> np.ndarray:
        strip = np.searchsorted(self.z_phot, answers["z_phot"])
        half = 2 * strip + (magnitude > self.magnitude[strip])
        return half * (self.odds.shape[1] + 1) + np.sum(answers["odds"][:, None] > self.odds[half], axis=1)


class Calibrated(NamedTuple):
    """Arrays of shape (bins,), and covariances of the bins' means followed by their standard deviations."""

    mean: np.ndarray
    std: np.ndarray
    direct: np.ndarray
    direct_error: np.ndarray
    extrapolated: np.ndarray  # the fraction of each bin
    sources: dict[str, np.ndarray]  # (2 bins, 2 bins) each

    @property
    def covariance(self) -> np.ndarray:
        return np.sum(list(self.sources.values()), axis=0)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Means and standard deviations, each (count, bins), with all their correlations."""
        values, vectors = np.linalg.eigh(self.covariance)
        means, widths = np.split(
            rng.standard_normal((count, len(values))) * np.sqrt(values.clip(0)) @ vectors.T, 2, 1
        )
        return np.abs(self.mean + means), np.maximum(self.std + widths, 0.3 * self.std)


@stored(
    "nz-calibration",
    1,
    "cells cell z z_mean z_std in_reach weight wrong discounted patch fields inflation zero_points doubt",
)
@dataclass(frozen=True)
class NzCalibration:
    """The labelled rows with the model's answers for them. The arrays have one entry for each row."""

    cells: Cells
    cell: np.ndarray
    z: np.ndarray
    z_mean: np.ndarray
    z_std: np.ndarray
    in_reach: np.ndarray  # the part of the density that is not extrapolated
    weight: np.ndarray
    wrong: np.ndarray  # the chance that the label is wrong
    discounted: bool  # whether its weight was lowered by that
    patch: np.ndarray  # of sky; or else the row's object
    fields: int  # the separate fields that the patches lie in; 0 without positions
    inflation: (
        float  # the variance of unseen rows' residuals over that of these, of which some were trained on
    )
    zero_points: np.ndarray  # (corrected bands, rows): how z_mean moves with an error of each correction
    doubt: np.ndarray  # (2,): the errors of an extrapolated mean and width, over sqrt(z_std)

    @property
    def columns(self) -> int:
        return 2 * self.cells.count + 2

    def tallies(self, answers: Answers, magnitude: np.ndarray) -> Tallies:
        """Each object's weight in its cell, in reach and in all; its extrapolated sqrt(z_std); z_std^2."""
        cell, beyond = self.cells(answers, magnitude), answers["extrapolated"]
        distant = answers["z_phot"] > np.quantile(self.z, LABELS_END)
        root = np.sqrt(answers["z_std"]) * np.where(distant, MORE_DISTANT, 1)
        columns = np.column_stack(
            [cell, self.cells.count + cell, np.tile([-2, -1], (len(cell), 1)) + self.columns]
        )
        return Tallies(
            columns,
            np.column_stack([1 - beyond, np.ones(len(cell)), beyond * root, answers["z_std"] ** 2]),
        )

    def calibrate(self, bins: Tomography) -> Calibrated:
        from scipy.sparse import csr_array, diags_array, vstack

        count, rows = self.cells.count, np.arange(len(self.z))
        mean, std = np.nan_to_num(bins.mean), np.nan_to_num(bins.std, nan=1)
        fractions = diags_array(1 / np.where(bins.objects, bins.totals[:, 1], 1)) @ bins.tallies
        in_cell = self.weight / np.bincount(self.cell, self.weight, count)[self.cell]
        spread = csr_array((in_cell, (self.cell, rows)), (count, len(rows)))
        # Some labelled rows are extrapolated too, and speak for as many of a bin's.
        usual = (spread @ self.in_reach).clip(0.02)
        answered, whole = fractions[:, :count], fractions[:, count:-2]
        borne_out = (answered @ diags_array(1 / usual)).minimum(whole)
        in_reach, everything = borne_out @ spread, whole @ spread
        extrapolated, untested = (whole.sum(axis=1) - part.sum(axis=1) for part in (answered, borne_out))

        def terms(weights: csr_array, values: np.ndarray) -> tuple[np.ndarray, csr_array]:
            """Each bin's weighted sum, and how far each row pulls that from its mean."""
            total = weights @ values
            return total, weights * values - diags_array(total / weights.sum(axis=1).clip(1e-12)) @ weights

        shift, pulls = terms(in_reach, self.z - self.z_mean)
        squares, square_pulls = terms(in_reach, self.z**2 - self.z_mean**2 - self.z_std**2)
        widening = (squares - 2 * mean * shift) / (2 * std)
        width_pulls = diags_array(0.5 / std) @ square_pulls - diags_array(mean / std) @ pulls
        pulls = csr_array(vstack([pulls, width_pulls])) * np.sqrt(self.inflation)

        labels, clustering = self._scatter(pulls)
        # Suspects that were too few to discount may still be wrong, all in one direction.
        slip = in_reach @ (self.wrong * (self.z - self.z_mean))
        wrong = (
            _outer(pulls * np.sqrt(self.wrong / (1 - self.wrong)))
            if self.discounted
            else _of_means(slip[:, None])
        )
        moves = in_reach @ self.zero_points.T
        width, variance = fractions[:, -2:].toarray().T
        widths = np.outer(self.doubt, width * untested / extrapolated.clip(1e-6)).ravel()
        related = np.kron(np.eye(2), NEIGHBOURING_BINS + (1 - NEIGHBOURING_BINS) * np.eye(len(mean)))
        sources = {
            "labels": labels,
            "sample_variance": clustering,
            "extrapolation": related * np.outer(widths, widths),
            "wrong_labels": wrong,
            "objects": np.diag(np.append(variance, variance) / np.tile(bins.effective.clip(1), 2)),
            "zero_points": _of_means(moves),
        }
        # A few outliers decide a width, so its correction is applied only as far as it is sure.
        noise = 4 * (labels + clustering).diagonal()[len(mean) :]
        widening *= 1 - noise / np.maximum(widening**2, noise + 1e-30)
        direct, direct_pulls = terms(everything, self.z)
        known = np.where(bins.objects, 1, np.nan)
        return Calibrated(
            known * (mean + shift),
            known * np.maximum(std + widening, 0.5 * std),
            known * direct / everything.sum(axis=1).clip(1e-12),
            known * np.sqrt(np.add(*self._scatter(direct_pulls)).diagonal()),
            known * extrapolated,
            sources,
        )

    def _scatter(self, pulls: "csr_array") -> tuple[np.ndarray, np.ndarray]:
        """The covariance if the rows were drawn anew, and what is added if whole patches are.

        A Bayesian bootstrap tends to these. Few patches show correlations by chance, so theirs are shrunk.
        """
        from scipy.sparse import csr_array

        by_row, patches, rows = _outer(pulls), self.patch.max() + 1, np.arange(len(self.patch))
        if patches in (1, len(rows)):
            return by_row, np.zeros_like(by_row)
        by_patch = (
            _outer(pulls @ csr_array((np.ones(len(rows)), (rows, self.patch)))) * patches / (patches - 1)
        )
        size, added = np.sqrt(by_patch.diagonal()) + 1e-30, np.sqrt((by_patch - by_row).diagonal().clip(0))
        related = by_patch / np.outer(size, size) * patches / (patches + 5)
        np.fill_diagonal(related, 1)
        return by_row, related * np.outer(added, added)


def doubt_of_extrapolating(tests: Sequence[InnerTest]) -> np.ndarray:
    """`NzCalibration.doubt`: the typical errors of mean and width in bins of the inner tests' rows.

    Broad densities err more, but less than in proportion, since much of their width is noise and far tails.
    """
    found = []
    for test in tests:
        order = np.argsort(test.z_mean)
        place = np.cumsum(test.weight[order]) / (test.weight.sum() + 1e-9)
        for rows in np.split(order, np.searchsorted(place, [0.25, 0.5, 0.75])):
            if (weight := test.weight[rows]).sum() > 0:
                z, mean, std = test.z[rows], test.z_mean[rows], test.z_std[rows]
                true, ours, typical, root = np.average([z, mean, std, np.sqrt(std)], axis=1, weights=weight)
                squares = np.average([(z - true) ** 2, (mean - ours) ** 2 + std**2], axis=1, weights=weight)
                found.append(
                    np.hypot([ours - true, np.subtract(*np.sqrt(squares))], UNSEEN_ERROR * typical) / root
                )
    return np.sqrt(np.mean(np.square(found), axis=0)) if found else np.full(2, UNTESTED_DOUBT)


def _of_means(moves: np.ndarray) -> np.ndarray:
    """The covariance from independent errors that move the means (bins, errors) and leave the widths."""
    return np.pad(moves @ moves.T, (0, len(moves)))


def _outer(pulls: "csr_array") -> np.ndarray:
    return (pulls @ pulls.T).toarray()
