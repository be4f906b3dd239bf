from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator

from skyjury.density import DensityStack, FlexCode, PointStack
from skyjury.density.metrics import RowScores, cde_loss
from skyjury.density.points import COMBINERS


class Gaussian(BaseEstimator):
    """A user's member, centred on feature 0, but off by `offset` where feature 1 has the sign `wrong`."""

    def __init__(self, width=0.05, offset=0.0, wrong=0):
        self.width, self.offset, self.wrong = width, offset, wrong

    def fit(self, X, y):
        return self

    def predict_density(self, X, grid):
        return stats.norm.pdf(grid, X[:, :1] + self.offset * (self.wrong * X[:, 1:2] >= 0), self.width)


def rows(count, seed, width=0.05):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.uniform(0.8, 1.2, count), rng.normal(size=count)])
    return X, X[:, 0] + rng.normal(0, width, count)


def test_weights_recover_a_known_mixture_and_a_useless_member_is_dropped():
    X, z = rows(8000, 0)
    z += 0.4 * (np.random.default_rng(1).random(len(z)) < 0.3)
    members = [("near", Gaussian()), ("far", Gaussian(offset=0.4)), ("useless", Gaussian(offset=-0.5))]
    stack = DensityStack(members, z_max=2).fit(X, z)
    assert list(stack.weights_.values()) == pytest.approx([0.7, 0.3, 0], abs=0.03)
    assert list(stack.members_) == ["near", "far"]
    assert stack.validation_.kind == "weighted"
    mean = DensityStack(members, combiner="mean", z_max=2).fit(X, z)
    assert list(mean.weights_.values()) == pytest.approx([1 / 3] * 3)


def test_a_gate_wins_where_each_member_is_right_in_its_own_region():
    members = [Gaussian(offset=0.3, wrong=1), Gaussian(offset=0.3, wrong=-1)]
    X, z = rows(3000, 1)
    losses = {}
    for combiner in ("auto", "weighted"):
        stack = DensityStack(members, combiner=combiner, calibrate=False, z_max=2).fit(*rows(4000, 0))
        losses[stack.validation_.kind] = cde_loss(stack.predict_density(X), stack.grid_, z)
    ideal = -1 / (0.1 * np.sqrt(np.pi))
    assert losses["gated"] < 0.9 * ideal < 0.6 * ideal < losses["weighted"]


def test_calibration_mends_widths_that_are_wrong_in_opposite_ways_along_a_feature():
    def uneven(count, seed):
        X, z = rows(count, seed)
        return X, X[:, 0] + (z - X[:, 0]) * np.exp(0.25 * np.tanh(X[:, 1]))

    X, z = uneven(20_000, 1)
    errors = []
    for calibrate in (False, True):
        stack = DensityStack([Gaussian()], calibrate=calibrate, calibrate_along=1, z_max=2).fit(
            *uneven(30_000, 0)
        )
        inside = np.abs(RowScores.of(stack.predict_density(X), stack.grid_, z).pit - 0.5) < 0.34
        errors.append(max(abs(inside[side].mean() - 0.68) for side in (X[:, 1] < -0.6, X[:, 1] > 0.6)))
    assert errors[0] > 0.07 and errors[1] < 0.03


def test_the_grid_resolves_narrow_densities():
    stack = DensityStack([Gaussian(0.002)], z_max=2).fit(*rows(1000, 0, 0.002))
    assert stack.grid_[1] < 0.002
    assert len(DensityStack([Gaussian()], z_max=2).fit(*rows(1000, 0)).grid_) == 301


def test_copies_of_an_object_cannot_score_each_other():
    rng = np.random.default_rng(0)
    X, z, groups = (
        rng.normal(size=(300, 3)).repeat(5, axis=0),
        rng.random(300).repeat(5),
        np.arange(300).repeat(5),
    )
    stack = DensityStack([FlexCode("knn", max_terms=16)], z_max=1)
    assert stack.fit(X, z).validation_.scored.scores()["cde_loss"] < -2
    assert stack.fit(X, z, groups=groups).validation_.scored.scores()["cde_loss"] > -1.1  # -1 is chance


def test_an_executor_changes_nothing():
    X, z = rows(400, 0)
    stack = DensityStack(["flexcode-lasso", "flexcode-knn"])
    alone = stack.fit(X, z).predict(X)
    with ThreadPoolExecutor(2) as executor:
        assert np.array_equal(stack.fit(X, z, executor=executor).predict(X), alone)


def test_point_stacks_beat_the_mean_and_drop_a_useless_estimate():
    rng = np.random.default_rng(0)
    z = rng.random(4000)
    X = np.column_stack([z + rng.normal(0, 0.05, 4000), z + rng.normal(0, 0.05, 4000), rng.random(4000)])
    stacks = {method: PointStack(method).fit(X, z) for method in COMBINERS}
    assert stacks["lasso"].importances_ == pytest.approx([0.49, 0.49, 0], abs=0.03)
    for method in ("lasso", "xgboost"):
        assert list(stacks[method].used_) == [0, 1]
    for method in ("lasso", "xgboost", "forest", "knn"):
        assert stacks[method].risk_ < 0.0017 < stacks["median"].risk_ < stacks["mean"].risk_
