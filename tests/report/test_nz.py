import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from skyjury.density.nz import Tomography, fine_edges

GRID = np.linspace(0, 3, 301)
RNG = np.random.default_rng(0)
Z = RNG.uniform(0.4, 2.4, 3000).astype(np.float32)
DENSITIES = norm(Z[:, None], 0.05).pdf(GRID).astype(np.float32)
WEIGHT = RNG.integers(0, 3, 3000).astype(float)


def test_sums_in_pieces_are_the_weighted_means_of_each_bin():
    bins = Tomography.empty(GRID, np.array([0.5, 1.0, 2.0]))
    for part in np.array_split(np.arange(3000), 7):
        bins.add(Z[part], DENSITIES[part], 1e40 * WEIGHT[part])
    for k, rows in enumerate([(Z >= 0.5) & (Z < 1), (Z >= 1) & (Z < 2)]):
        repeated = np.repeat(DENSITIES[rows], WEIGHT[rows].astype(int), axis=0)
        assert_allclose(bins.nz[k], repeated.mean(axis=0), atol=1e-4)
        assert bins.mean[k] == pytest.approx(np.average(Z[rows], weights=WEIGHT[rows]), abs=1e-5)
        assert bins.effective[k] == pytest.approx(WEIGHT[rows].sum() ** 2 / (WEIGHT[rows] ** 2).sum())


def test_equally_filled_bins_are_those_of_their_stated_edges():
    fine = Tomography.empty(GRID, fine_edges(GRID))
    fine.add(Z, DENSITIES, WEIGHT * Z)
    five = fine.equally_filled(5)
    assert_allclose(five.totals[:, 1], WEIGHT @ Z / 5, rtol=0.01)
    direct = Tomography.empty(GRID, five.edges)
    direct.add(Z, DENSITIES, WEIGHT * Z)
    assert_allclose(direct.totals, five.totals)
    assert_allclose(direct.nz, five.nz, atol=1e-4)


def test_a_row_without_an_answer_spoils_nothing():
    bins = Tomography.empty(GRID, np.array([0, 2.9, 3]))
    bins.add(np.array([np.nan, Z[0]]), np.array([np.nan * GRID, DENSITIES[0]]))
    assert bins.objects.tolist() == [1, 0]
    assert_allclose(bins.nz, [DENSITIES[0], 0 * GRID], atol=1e-4)
