import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Lasso as ReferenceLasso
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import check_estimator

from skyjury.density import DensityStack, FlexCode, GPz, HistogramNetwork, MixtureNetwork, PointStack
from skyjury.density.grid import integrate, make_grid
from skyjury.density.metrics import cde_loss
from skyjury.density.regressors import Lasso

GRID = make_grid(2, 201)


def two_peaks(rows, seed):
    """Features, redshifts and their true densities: one peak moves with x0, and x1 sets its share."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 2))
    centre, share = 0.6 + 0.3 * X[:, :1], 0.6 + 0.3 * X[:, 1:]
    z = np.where(rng.random(rows) < share[:, 0], centre[:, 0], 1.5) + rng.normal(0, 0.06, rows)
    return X, z, share * stats.norm.pdf(GRID, centre, 0.06) + (1 - share) * stats.norm.pdf(GRID, 1.5, 0.06)


@pytest.mark.parametrize(
    ("member", "share"),
    [
        (MixtureNetwork(networks=1, steps=600, smoothing=3), 0.93),
        (HistogramNetwork(networks=1, steps=600, smoothing=3), 0.85),
        (FlexCode("xgboost", max_terms=32), 0.8),
        (FlexCode("forest", max_terms=32), 0.85),
        (FlexCode("knn", max_terms=32), 0.85),
        (FlexCode("knn", basis="fourier", max_terms=32), 0.85),
        (FlexCode("lasso", max_terms=32), 0.6),
        (FlexCode(KNeighborsRegressor(50), max_terms=32), 0.85),
        (FlexCode(SVR(epsilon=0.9), max_terms=12), 0.5),  # one output at a time
    ],
    ids=str,
)
def test_a_member_comes_near_the_true_density(member, share):
    (X, z, _), (new_X, new_z, truth) = two_peaks(2000, 0), two_peaks(2000, 1)
    density = member.set_params(z_max=2).fit(X, z).predict_density(new_X, GRID)
    assert density.min() >= 0
    assert integrate(density, GRID) == pytest.approx(1, abs=1e-4)
    assert cde_loss(density, GRID, new_z) < share * cde_loss(truth, GRID, new_z)


def test_a_histogram_learns_a_narrow_spike_but_not_the_rounding_of_redshifts():
    rng = np.random.default_rng(0)
    X, grid = rng.normal(size=(3000, 2)), make_grid(2, 2001)
    z = np.where(rng.random(3000) < 0.2, rng.normal(1.1, 0.003, 3000), rng.normal(1, 0.2, 3000))
    network = HistogramNetwork(networks=1, components=128, steps=300, z_max=2)
    near = np.abs(grid - 1.1) < 0.01
    spiked = network.fit(X, z).predict_density(X[:100], grid).mean(axis=0)
    assert spiked[near].sum() * grid[1] == pytest.approx(0.235, abs=0.04)
    comb = network.fit(X, rng.normal(1, 0.2, 3000).round(1)).predict_density(X[:100], grid).mean(axis=0)
    assert comb[950:1050].min() > 0.4 * comb[950:1050].mean()


def test_gpz_tells_noise_from_a_lack_of_training_rows():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-2, -0.5, 1500), rng.uniform(0.5, 2, 1500)])
    z = 1 + 0.3 * np.sin(2 * x) + rng.normal(0, np.where(x < 0, 0.02, 0.1))
    gpz, at = GPz(bases=20, steps=800).fit(x[:, None], z), np.array([[-1.2], [1.2], [0.0]])
    scarcity, noise = gpz.predict_variance(at)
    assert gpz.predict(at[:2]) == pytest.approx(1 + 0.3 * np.sin(2 * at[:2, 0]), abs=0.02)
    assert np.sqrt(noise[:2]) == pytest.approx([0.02, 0.1], rel=0.2)
    assert scarcity[2] > 3 * scarcity[0]
    assert gpz.summarise(at[1:2])["z_std"] == pytest.approx(np.sqrt(scarcity[1] + noise[1]), rel=0.01)


def test_the_lasso_path_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    X = StandardScaler().fit_transform(rng.normal(size=(300, 5)))
    Y = X[:, :2] @ rng.normal(size=(2, 3)) + rng.normal(size=(300, 3))
    ours = Lasso().fit(X, Y, np.ones(300))
    theirs = ReferenceLasso(Lasso.PENALTIES[3] * Y.std(axis=0).mean(), tol=1e-10).fit(X, Y)
    assert ours._path[3] == pytest.approx(theirs.coef_.T, abs=1e-6)


@pytest.mark.parametrize(
    "member",
    [MixtureNetwork(networks=1, steps=600, smoothing=3), FlexCode("forest"), FlexCode("knn")],
    ids=str,
)
def test_weights_shift_the_density(member):
    rng = np.random.default_rng(0)
    X, high = rng.normal(size=(1500, 2)), rng.random(1500) < 0.5
    z = np.where(high, 1.5, 0.5) + rng.normal(0, 0.05, 1500)
    assert member.fit(X, z, sample_weight=np.where(high, 3, 1)).predict(X).mean() == pytest.approx(
        1.25, abs=0.08
    )


def test_a_member_works_in_a_pipeline():
    X, z, _ = two_peaks(500, 0)
    assert make_pipeline(StandardScaler(), FlexCode("knn")).fit(X, z).predict(X).shape == (500,)


@pytest.mark.parametrize(
    "estimator",
    [
        MixtureNetwork(networks=1, depth=1, width=8, components=1, steps=200),
        HistogramNetwork(networks=1, depth=1, width=8, components=16, steps=200),
        GPz(bases=20, steps=200),
        FlexCode("lasso", max_terms=6),
        DensityStack([FlexCode("lasso", max_terms=4)], combiner="weighted", grid_points=101),
        PointStack(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_own_checks(estimator):
    stochastic = {"check_sample_weight_equivalence_on_dense_data": "rows are drawn, or split, at random"}
    float32 = dict.fromkeys(
        ["check_methods_subset_invariance", "check_methods_sample_order_invariance"], "float32"
    )
    check_estimator(estimator, expected_failed_checks=stochastic | float32, on_skip=None)
