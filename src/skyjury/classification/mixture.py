"""A model of each class's density, and Bayes' rule."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skyjury.classification.base import ArrayClassifier, Seed
from skyjury.classification.boosting import useful_features
from skyjury.classification.inputs import RobustInputs
from skyjury.learning.blocks import chunks
from skyjury.learning.distances import squared_distances
from skyjury.learning.folds import draw_seed, resample
from skyjury.learning.network import log_sum_exp
from skyjury.learning.scaling import thin
from skyjury.storage.schema import stored

FREEDOM = 8  # the degrees of freedom of each component
MOST_ROWS = 4000  # of a class
ROWS_PER_DIMENSION = 4  # that a component needs
PRINCIPAL_AXES, DISCRIMINANTS = 48, 16  # to which a wider table is reduced
EM_STEPS = 12


@stored(
    "mixture-classifier",
    1,
    "components repeats feature_fraction random_state n_features_in_ classes_ columns_ inputs_ rotation_ "
    "log_priors_ mixtures_",
)
class MixtureClassifier(ArrayClassifier):
    """Mixture discriminant analysis: each class is a mixture of Student's t distributions, fitted by EM.

    It follows a thin, curved locus among correlated features with far fewer rows than trees or a network
    need. The log densities of mixtures of three sizes are averaged. Above eight dimensions their errors add
    up, so the log odds are divided by the square root of the dimensions over eight.

    Parameters
    ----------
    components
        The most components of a class in its finest mixture. The others have a half and a quarter as many.
    repeats
        How often the three are fitted, from other starting points.
    feature_fraction
        Only this fraction of the features is used, but four at least: those that boosted trees find most
        useful.
    random_state
        Fixes every random choice.
    """

    def __init__(
        self, *, components: int = 16, repeats: int = 1, feature_fraction: float = 1.0, random_state: Seed = 0
    ) -> None:
        self.components = components
        self.repeats = repeats
        self.feature_fraction = feature_fraction
        self.random_state = random_state

    def _trial_settings(self, features: int, noisy: bool) -> dict[str, object]:
        return {"feature_fraction": self.feature_fraction} if features < 20 else {}

    def _fit(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, groups: np.ndarray | None) -> None:
        seed = draw_seed(self.random_state)
        self.columns_, rng = (
            useful_features(X, y, weight, self.feature_fraction, seed),
            np.random.default_rng(seed),
        )
        X = X if self.columns_ is None else X[:, self.columns_]
        self.inputs_, totals = RobustInputs().fit(X), np.bincount(y, weight)
        self.rotation_ = _whitening(self.inputs_.transform(thin(X)), thin(y))
        self.log_priors_, self.mixtures_ = np.log(totals / totals.sum()), []
        for label, total in enumerate(totals):
            rows = np.flatnonzero(y == label)
            rows = rows[resample(weight[rows], min(len(rows), MOST_ROWS), rng)]
            x, objects = self.inputs_.transform(X[rows]) @ self.rotation_, min(total, len(rows))
            finest = min(objects / (ROWS_PER_DIMENSION * max(x.shape[1], 1)), self.components)
            sizes = [max(1, int(finest / coarseness)) for coarseness in (1, 2, 4)] * self.repeats
            self.mixtures_.append(
                [_fit_mixture(x, size, objects, rng)._asdict() for size in (sizes if finest >= 2 else [1])]
            )

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        x = self.inputs_.transform(X if self.columns_ is None else X[:, self.columns_]) @ self.rotation_
        scores = np.empty((len(x), len(self.classes_)), order="F")
        for rows in chunks(len(x), 1000):  # few enough for a core's cache
            for label, mixtures in enumerate(self.mixtures_):
                each = [log_sum_exp(np, _Mixture(**one).terms(x[rows])[0].T) for one in mixtures]
                scores[rows, label] = np.mean(each, axis=0).ravel()
        return softmax(scores / max(1, x.shape[1] / 8) ** 0.5 + self.log_priors_, axis=1)


class _Mixture(NamedTuple):
    whitening: np.ndarray  # (components, dimensions, dimensions): the inverse Cholesky factors
    offset: np.ndarray  # (components, dimensions, 1): the whitened centres
    log_height: np.ndarray  # (components, 1)

    def terms(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each (components, rows): the log densities, but for a constant, and the squared distances."""
        white = self.whitening @ x.T
        white -= self.offset
        distances = np.einsum("kdn,kdn->kn", white, white)
        return self.log_height - (FREEDOM + x.shape[1]) / 2 * np.log(1 + distances / FREEDOM), distances


def _fit_mixture(x: np.ndarray, size: int, objects: float, rng: np.random.Generator) -> _Mixture:
    """`size` components for whitened rows (rows, dimensions), which count as so many `objects`.

    Each scale matrix has a prior worth half a row for each dimension. It lies between the mean of the
    components' matrices and the identity, which is the covariance within all classes.
    """
    (rows, dimensions), prior = x.shape, x.shape[1] / 2 * len(x) / objects
    nearest = squared_distances(x, x[rng.choice(rows, size, replace=False)]).argmin(axis=1)
    belongs, pull = (np.arange(size)[:, None] == nearest).astype(x.dtype), np.ones(1)
    for _ in range(EM_STEPS if size > 1 else 3):
        counts, weight = belongs.sum(axis=1) + 1e-3, belongs * pull
        centres = (weight @ x / (weight.sum(axis=1, keepdims=True) + 1e-3))[..., None]
        offsets = (x.T - centres) * np.sqrt(weight)[:, None]
        scatter = offsets @ offsets.mT
        usual = 0.7 * scatter.sum(axis=0) / rows + 0.3 * np.eye(dimensions)
        factors = np.linalg.cholesky((scatter + prior * usual) / (counts + prior)[:, None, None])
        log_height = np.log(counts / rows) - np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        whitening = np.linalg.inv(factors)
        mixture = _Mixture(whitening, whitening @ centres, log_height[:, None])
        terms, distances = mixture.terms(x)
        belongs, pull = softmax(terms, axis=0), (FREEDOM + dimensions) / (FREEDOM + distances)
    return mixture


def _whitening(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(features, dimensions): makes the covariance within classes the identity, as far as the rows tell."""
    labels, y = np.unique(y, return_inverse=True)
    means = np.array([x[y == label].mean(axis=0, dtype=np.float64) for label in range(len(labels))])
    within = x - means[y]
    values, vectors = np.linalg.eigh(within.T @ within / len(x))
    rotation = vectors / np.sqrt(values.clip(0) + 1e-5 + 10 * (x.shape[1] / len(x)) ** 2)
    # A direction in which nothing varies, as where a colour repeats its magnitudes, is left out.
    real = values + np.var(means @ vectors, axis=0) > 1e-6 * values[-1] + 1e-12
    rotation = rotation[:, real]
    if rotation.shape[1] <= PRINCIPAL_AXES + DISCRIMINANTS:
        return rotation
    weak, strong = rotation[:, :-PRINCIPAL_AXES], rotation[:, -PRINCIPAL_AXES:]
    between = np.linalg.svd((means - means.mean(axis=0)) @ weak, full_matrices=False)[2]
    return np.hstack([strong, weak @ between[: min(DISCRIMINANTS, len(means) - 1)].T])
