"""Teaching networks to answer beyond the labelled rows, from the SED model if it suits the objects."""

from concurrent.futures import Executor
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from skyjury.density import augmentation
from skyjury.density.base import DensityEstimator
from skyjury.density.mixture import MixtureNetwork
from skyjury.density.nz import LABELS_END
from skyjury.density.sed.fluxes import Fluxes
from skyjury.density.sed.model import SedModel, as_matrix
from skyjury.features.fluxes import FluxFeatures
from skyjury.learning.averages import quantile
from skyjury.learning.folds import draw_seed
from skyjury.learning.parallel import run_all

ROWS_PER_STEP = 40
MOST_UNLABELLED = 14_000


class Lesson(NamedTuple):
    """The labelled rows that one SED model and one network see."""

    rows: Fluxes
    z: np.ndarray
    weight: np.ndarray

    def take(self, rows: np.ndarray) -> "Lesson":
        return Lesson(self.rows.take(rows), self.z[rows], self.weight[rows])


def halves(fold: np.ndarray) -> list[np.ndarray]:
    """The rows of each lesson. Lesson k is blind to the folds k, k + 2 and so on, and their mean answers."""
    return [(fold < 0) | (fold % 2 != k) for k in range(min(fold.max() + 1, 2))]


def fit_sed_models(
    model: DensityEstimator,
    bands: np.ndarray,
    lessons: list[Lesson],
    unlabelled: Fluxes,
    executor: Executor | None,
) -> list[SedModel]:
    """A copy of `model` for each lesson. `bands` numbers those whose filters it has."""
    tasks = [
        partial(
            clone(model).set_params(random_state=draw_seed(model.random_state) + k).fit,
            as_matrix(rows.in_bands(bands)),
            z,
            weight,
            as_matrix(unlabelled.in_bands(bands)),
        )
        for k, (rows, z, weight) in enumerate(lessons)
    ]
    return run_all(tasks, executor)


class Taught(NamedTuple):
    blind: MixtureNetwork  # has seen one lesson's labels
    final: MixtureNetwork  # has seen all, if they are few enough for that to matter
    sed: SedModel | None  # likewise
    highest: float  # the redshift that the galaxies it is meant for may reach


@dataclass(frozen=True)
class Teacher:
    features: FluxFeatures
    bands: np.ndarray  # the numbers of those that the SED model knows
    unlabelled: Fluxes
    z_max: float | None
    out_of_reach: float  # the fraction of the catalogue; the more the network answers, the longer it trains

    def teach(self, lesson: Lesson, everything: Lesson | None, sed: SedModel | None, seed: int) -> Taught:
        """Train a network on one lesson, and then go on with `everything`."""
        rng, objects = np.random.default_rng(seed), len(lesson.z)
        steps = np.clip(min(35 * objects**0.5, 2 * objects), 1500 if sed else 200, 12_000)
        steps = int(steps * (1 + 1.5 * self.out_of_reach))
        # Far from the labels, the spectra and the catalogue's redshifts take more rounds to agree.
        more = round(4 * self.out_of_reach)
        sed = self._continued(sed, lesson, 0 if everything else more)
        X, z = self._rows(lesson, sed, ROWS_PER_STEP * steps, rng)
        blind = MixtureNetwork(
            networks=1,
            width=80,
            components=8,
            steps=steps,
            smoothing=3.0,
            rescale=False,
            gain=2.5,
            random_state=seed,
        )
        final = blind.fit(X, z)
        if everything:
            sed = self._continued(sed, everything, 1 + more)
            X, z = self._rows(everything, sed, ROWS_PER_STEP * steps, rng)
            final = copy(blind).set_params(steps=3 * steps)._refitted(X, z)
        return Taught(blind, final, sed, 1.05 * float(np.quantile(z, 0.999)) if sed else 0.0)

    def _continued(self, sed: SedModel | None, lesson: Lesson, times: int) -> SedModel | None:
        if sed is None:
            return None
        rows = as_matrix(lesson.rows.in_bands(self.bands))
        for _ in range(times):
            sed = sed._refitted(rows, lesson.z, sample_weight=lesson.weight)
        return sed

    def _rows(
        self, lesson: Lesson, sed: SedModel | None, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        noise, reference = self.features.noise, self.features.reference
        if sed is None:
            rows, z = augmentation.dimmed_copies(*lesson, noise, count, rng)
        else:
            others = self.unlabelled.take(rng.permutation(len(self.unlabelled.flux))[:MOST_UNLABELLED])
            rows, z = augmentation.population_rows(
                sed.population_, self.bands, lesson.rows, others, noise, reference, count, rng
            )
            rows, z = augmentation.with_labelled_stand_ins(rows, z, *lesson, rng)
            rows = rows.only(self.bands)  # another band would be missing from the simulated rows alone
        kept = z <= (self.z_max or np.inf)
        return self.features.matrix(augmentation.degraded(rows.take(kept), rng)), z[kept]


def beyond_labels(grid: np.ndarray, z: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """On the grid, a step from 0 to 1 where the labelled redshifts `z` end."""
    end = quantile(z, LABELS_END, weight)
    return ((grid - end) / (0.05 * (1 + end)) + 0.5).clip(0, 1).astype(np.float32)
