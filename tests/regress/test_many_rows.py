"""The quick paths for many rows and many features agree with the direct ones."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skyjury.regression import REVR, jury, model_selection
from skyjury.regression.kernels import Kernel
from skyjury.regression.population import Population
from skyjury.regression.projection import Projection, squares

RNG = np.random.default_rng(0)
CENTRES, X = RNG.normal(size=(2, 400, 6))
WEIGHTS = RNG.normal(size=400)
KERNEL = Kernel("matern", np.linspace(1, 3, 6), 2.0, 0.3)


@pytest.mark.parametrize("shape", ["matern", "gaussian"])
def test_the_kernels_sums_and_their_gradient(shape):
    kernel, x = replace(KERNEL, shape=shape), np.vstack([X, np.full(6, 300)])
    r = np.linalg.norm((x[:, None] - CENTRES) / kernel.widths, axis=2)
    b = np.sqrt(5) * r
    local = np.exp(-(r**2) / 2) if shape == "gaussian" else (1 + b + b**2 / 3) * np.exp(-b)
    K = 2 * local + 0.3 * (x / kernel.widths**2) @ CENTRES.T + 1
    assert_allclose(kernel(x, CENTRES), K, atol=1e-11)
    assert_allclose(kernel.times(x, CENTRES, WEIGHTS), K @ WEIGHTS, atol=1e-9)
    above, below = ([kernel.times(X + s, CENTRES, WEIGHTS) for s in h * np.eye(6)] for h in (1e-5, -1e-5))
    assert_allclose(kernel.gradient(X, CENTRES, WEIGHTS).T, np.subtract(above, below) / 2e-5, atol=1e-6)


@pytest.mark.parametrize(("noise", "dtype"), [(0.01, np.float32), (1e-6, np.float64)])
def test_single_precision_is_used_only_where_the_noise_hides_its_rounding(noise, dtype):
    matrix = np.triu(np.linalg.inv(np.linalg.cholesky(KERNEL(CENTRES, CENTRES) + noise * np.eye(400))).T)
    product, means = Projection(KERNEL, CENTRES, matrix, noise)(X, WEIGHTS[:, None])
    assert product.dtype == dtype
    assert_allclose(squares(product), squares(KERNEL(X, CENTRES) @ matrix), rtol=0, atol=0.01 * noise)
    assert_allclose(means[:, 0], KERNEL(X, CENTRES) @ WEIGHTS, atol=1e-10)


def test_errors_that_follow_the_gradient_are_exact_for_a_plane():
    rng = np.random.default_rng(1)
    roots, slopes, errors = rng.normal(size=(2, 5, 5)), rng.normal(size=6), rng.uniform(0, 1, X.shape)
    errors[::7, 2], errors[::5, 3] = np.nan, 0
    mixture = np.array([0.3, 0.7]), rng.normal(size=(2, 5, 2)), roots @ roots.mT + np.eye(5)
    population = Population(np.arange(1, 6), np.array([0]), *mixture, np.full(5, 0.2))
    along = population.propagate_along(3 * X, errors, lambda x: np.broadcast_to(slopes, x.shape))
    assert_allclose(along, population.propagate(3 * X, errors, lambda x: x @ slopes), rtol=1e-6, atol=1e-9)


def test_outliers_are_found_in_every_row_and_every_row_is_held_out(monkeypatch):
    monkeypatch.setattr(model_selection, "PILOT_ROWS", 100)
    monkeypatch.setattr(model_selection, "SEARCHED_ROWS", 200)
    monkeypatch.setattr(jury, "BLIND_ROWS", 300)
    rng, wild = np.random.default_rng(2), np.arange(0, 2500, 100)
    x = rng.uniform(-2, 2, (2500, 1))
    y = np.sin(2 * x[:, 0]) + rng.normal(0, 0.1, len(x))
    y[wild] += 3
    rows = jury.Rows(x, y, None, np.ones(len(y)), np.arange(len(y)))
    fitted, held = jury.fit_and_validate(jury.RegressionJury([REVR()], weigh=False, seed=0), rows, None)
    assert set(wild) <= set(found := fitted.members[0].outliers_) and len(found) < 30
    assert np.std(np.delete(held.jury.prediction[0] - y, wild)) == pytest.approx(0.1, rel=0.1)
