import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skyjury.density import grid as g
from skyjury.density.metrics import RowScores, pit_ks, point_scores
from skyjury.learning.averages import mean_and_error

GRID = g.make_grid(3, 601)


def gaussians(*peaks):
    """One row, from (share, centre, width) triples."""
    return sum(share * stats.norm.pdf(GRID, centre, width) for share, centre, width in peaks)[None].astype(
        "f4"
    )


def summaries(density, xp=np):
    density, grid = xp.asarray(density), xp.asarray(GRID)
    return {
        k: np.asarray(v) for k, v in g.summarise(xp, density, g.cumulate(xp, density, grid), grid).items()
    }


@pytest.mark.parametrize("xp", [np, jnp])
def test_summaries_of_a_gaussian(xp):
    found = summaries(gaussians((1, 1.2012, 0.1)), xp)
    for name, level in g.QUANTILES.items():
        assert found[name] == pytest.approx(stats.norm.ppf(level, 1.2012, 0.1), abs=2e-4)
    for name in ("z_mean", "z_mode", "z_peak"):
        assert found[name] == pytest.approx(1.2012, abs=2e-3 if name == "z_peak" else 1e-4)
    assert found["z_std"] == pytest.approx(0.1, abs=1e-4)


def test_odds_of_a_gaussian():
    density = gaussians((1, 1.0, 0.12))
    assert g.odds(np, density, g.cumulate(np, density, GRID), GRID, np.array([1.0])) == pytest.approx(
        0.6827, abs=1e-3
    )


def test_the_main_peak_is_neither_a_thin_spike_nor_the_gap_between_peaks():
    found = summaries(gaussians((0.3, 0.3, 0.01), (0.7, 2.0, 0.08)))
    assert found["z_mode"] == pytest.approx(0.3, abs=0.005)
    assert found["z_peak"] == pytest.approx(2.0, abs=0.005)


@given(st.lists(st.tuples(st.floats(0.01, 1), st.floats(0, 3), st.floats(0.003, 2)), min_size=1, max_size=4))
def test_quantiles_invert_the_distribution_function(peaks):
    density = g.normalise(gaussians(*peaks), GRID)
    cdf, levels = g.cumulate(np, density, GRID), np.linspace(0.01, 0.99, 30, dtype="f4")
    found = g.quantiles(np, density, cdf, GRID, levels)
    assert cdf[0, -1] == pytest.approx(1, abs=1e-4)
    assert (np.diff(found) >= 0).all() and found.min() >= 0 and found.max() <= 3
    assert g.cdf_at(np, density, cdf, GRID, found)[0] == pytest.approx(levels, abs=1e-4)


def test_scores_of_a_gaussian_have_their_closed_forms():
    scores, u = RowScores.of(gaussians((1, 1.0, 0.1)), GRID, np.array([1.1])), stats.norm()
    assert scores.pit == pytest.approx(u.cdf(1), abs=1e-3)
    assert scores.log_score == pytest.approx(-np.log(u.pdf(1) / 0.1), abs=1e-3)
    assert scores.cde_loss == pytest.approx(1 / (0.2 * np.sqrt(np.pi)) - 2 * u.pdf(1) / 0.1, abs=5e-3)
    assert scores.crps == pytest.approx(0.1 * (2 * u.cdf(1) - 1 + 2 * u.pdf(1) - np.pi**-0.5), abs=2e-4)


def test_a_truth_beyond_the_grid_stays_in_the_scores():
    scores = RowScores.of(gaussians((1, 1.0, 0.1)), GRID, np.array([4.0]))
    assert scores.pit == pytest.approx(1, abs=1e-5)
    assert scores.cde_loss > 0
    assert scores.crps == pytest.approx(3 - 0.1 / np.sqrt(np.pi), abs=0.01)


def test_point_scores_of_known_errors():
    z = np.ones(100_000)
    error = np.random.default_rng(0).normal(0.01, 0.02, len(z))
    error[:1000] = 0.5
    scores = point_scores(z + 2 * error, z)
    assert (scores["bias"], scores["nmad"], scores["outliers"]) == pytest.approx((0.01, 0.02, 0.01), abs=6e-4)
    assert scores["bias_error"] == pytest.approx(1.253 * 0.02 / np.sqrt(len(z)), rel=0.25)


@given(st.integers(0, 1000))
def test_a_weight_is_exactly_a_repeated_row(seed):
    rng = np.random.default_rng(seed)
    z_phot, z, weight = rng.random(40), rng.random(40), rng.integers(1, 4, 40)
    weighted, repeated = (
        point_scores(z_phot, z, weight),
        point_scores(z_phot.repeat(weight), z.repeat(weight)),
    )
    for name in ("bias", "nmad", "outliers", "outliers_rail", "squared_risk"):
        assert weighted[name] == pytest.approx(repeated[name])
    assert pit_ks(z, weight) == pytest.approx(stats.kstest(z.repeat(weight), "uniform").statistic)


def test_copies_of_an_object_do_not_shrink_the_standard_error():
    values = np.random.default_rng(0).normal(size=200)
    assert mean_and_error(values.repeat(5), None, np.arange(200).repeat(5)) == pytest.approx(
        (values.mean(), stats.sem(values))
    )


@given(st.floats(0.004, 0.1), st.floats(0.1, 1.8), st.sampled_from([0, 5.0]))
def test_a_thinned_grid_keeps_densities_and_the_even_grid(width, centre, z_max):
    even, centres = g.make_grid(2, 1201), np.linspace(0.9, 1.1, 40)[:, None] * centre
    densities = stats.norm.pdf(even, centres, width)
    few = g.thinned(even, densities, z_max)
    back = g.regrid(stats.norm.pdf(few, centres, width), few, even)
    assert len(few) < 300
    assert np.sum((back - densities) ** 2) < 2 * g.THINNING_ERROR * np.sum(densities**2)
    assert g.evenly(few)[:1201] == pytest.approx(even, abs=2e-5)
    assert few[-1] == pytest.approx(max(z_max, 2), abs=2e-3)


def test_the_mode_of_a_parabola_is_exact_on_uneven_steps():
    grid, tops = np.array([0, 0.1, 0.4, 0.5, 0.9, 1]), np.array([0.15, 0.33, 0.47, 0.62])
    assert g.mode(np, 1 - (grid - tops[:, None]) ** 2, grid) == pytest.approx(tops)


def test_the_scores_on_a_thinned_grid_are_those_on_the_even_one():
    few, z = GRID[np.r_[0, 1, 5:601:5]], np.array([1.01])
    density = stats.norm.pdf(few, 1, 0.03)[None]
    even = RowScores.of(g.regrid(density, few, GRID), GRID, z)
    assert np.ravel(RowScores.of(density, few, z)) == pytest.approx(np.ravel(even), rel=3e-3)
