"""The support vector machine."""

from typing import Any

import numpy as np
from scipy.special import softmax

from skyjury.classification.base import ArrayClassifier, Seed
from skyjury.classification.combiners import fit_pool
from skyjury.classification.inputs import smooth_inputs
from skyjury.learning.blocks import map_rows
from skyjury.learning.folds import assign_folds, draw_seed, take
from skyjury.storage.schema import stored

MOST_ROWS = 50_000


@stored(
    "support-vector-classifier",
    2,
    "C gamma exact_rows centres inputs axes random_state n_features_in_ classes_ inputs_ machine_ slope_ "
    "bias_",
)
class SupportVectorClassifier(ArrayClassifier):
    """An SVM with a Gaussian kernel, one class against the rest, and Platt's probabilities.

    Parameters
    ----------
    C
        The cost of a row inside the margin.
    gamma
        In the kernel ``exp(-gamma |u - v|^2)``; by default half the inverse of the inputs' summed variance.
    exact_rows
        Up to this many rows the solution is libsvm's, whose time grows with their square. Above, the hinge
        loss is squared, the kernel is approximated, and at most 50,000 rows are used.
    centres
        The rows of that approximation, which is Nystrom's (Williams and Seeger 2001).
    inputs
        "robust" takes logarithms of columns that span decades, scales by percentiles and marks missing
        values. "standard" imputes the mean and scales to unit variance, and "range" by the range.
    axes
        Whether robust inputs also have the features' principal axes, each with a spread of one.
    random_state
        Fixes every random choice.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        gamma: float | None = None,
        exact_rows: int = 3000,
        centres: int = 400,
        inputs: str = "robust",
        axes: bool = False,
        random_state: Seed = 0,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.exact_rows = exact_rows
        self.centres = centres
        self.inputs = inputs
        self.axes = axes
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, groups: np.ndarray | None) -> None:
        seed, classes = draw_seed(self.random_state), len(self.classes_)
        self.inputs_ = smooth_inputs(self.inputs, X, self.axes)
        rows = np.random.default_rng(seed).permutation(len(X))[:MOST_ROWS]
        x, y, weight = self.inputs_.transform(X[rows]), y[rows], weight[rows]
        gamma = np.float32(self.gamma or 0.5 / max(x.var(axis=0).sum(), 1e-6))
        signs = 2.0 * (y[:, None] == np.arange(classes == 2, classes)) - 1  # two classes need one machine
        exact = len(x) <= self.exact_rows
        centres = x if exact else x[: self.centres]
        kernel = _kernel(np, x, centres, gamma).astype(np.float64 if exact else np.float32)
        if exact:
            coef, intercept = _exact(kernel, signs, self.C * weight)
            fold = assign_folds(len(x), 3, seed=seed, groups=take(groups, rows), classes=y)
            margins = _held_out_margins(kernel, signs, self.C * weight, fold)
        else:
            coef, intercept = _nystrom(kernel, signs, self.C * weight)
            margins = kernel @ coef + intercept  # far more rows than centres, so hardly optimistic
        support = coef.any(axis=1)
        self.machine_ = {
            "centres": centres[support],
            "coef": coef[support].astype("f4"),
            "intercept": intercept.astype("f4"),
            "gamma": np.asarray(gamma),
        }
        self.slope_, self.bias_ = fit_pool(_scores(margins)[:, None], y, weight, bias_precision=0.5)

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        margins = map_rows(_margins, self.machine_, self.inputs_.transform(X))
        return softmax(self.slope_ * _scores(margins) + self.bias_, axis=1)


def _kernel(xp: Any, x: Any, centres: Any, gamma: Any) -> Any:
    exponent = x @ (2 * gamma * centres.T) - gamma * xp.sum(centres**2, axis=1)
    exponent -= gamma * xp.sum(x**2, axis=1, keepdims=True)
    return xp.exp(xp.clip(exponent, -30, 0))  # smaller values lead to subnormal numbers, which are slow


def _margins(xp: Any, machine: Any, x: Any) -> Any:
    return _kernel(xp, x, machine["centres"], machine["gamma"]) @ machine["coef"] + machine["intercept"]


def _scores(margins: np.ndarray) -> np.ndarray:
    return margins if margins.shape[1] > 1 else np.hstack([-margins, margins])


def _exact(kernel: np.ndarray, signs: np.ndarray, cost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (rows, machines) and intercepts for `signs` (rows, machines), which are -1 or 1."""
    from sklearn.svm import SVC

    coef, intercept = np.zeros(signs.shape), signs[0].copy()
    for k in np.flatnonzero(np.ptp(signs, axis=0)):
        machine = SVC(kernel="precomputed").fit(kernel, signs[:, k], cost)
        coef[machine.support_, k], intercept[k] = machine.dual_coef_[0], machine.intercept_[0]
    return coef, intercept


def _held_out_margins(
    kernel: np.ndarray, signs: np.ndarray, cost: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    margins = np.zeros(signs.shape)
    for k in range(fold.max() + 1 if fold.any() else 0):
        seen = fold != k
        coef, intercept = _exact(kernel[seen][:, seen], signs[seen], cost[seen])
        margins[~seen] = kernel[~seen][:, seen] @ coef + intercept
    return margins


def _nystrom(kernel: np.ndarray, signs: np.ndarray, cost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `_exact`, for a kernel (rows, centres) whose first rows are the centres.

    Newton's method on the squared hinge is a ridge regression on the rows inside the margin, repeated until
    they stay the same (Keerthi and DeCoste 2005).
    """
    values, vectors = np.linalg.eigh(kernel[: kernel.shape[1]].astype(np.float64))
    kept = values > 1e-5 * values[-1]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    root = np.sqrt(cost, dtype="f4")[:, None]
    z = np.hstack([kernel @ basis.astype("f4"), np.ones_like(root)]) * root
    solution = np.zeros((z.shape[1], signs.shape[1]), "f4")
    for k, target in enumerate((signs * root).T.astype("f4")):
        inside = np.ones(len(z), dtype=bool)
        for _ in range(8):
            rows = z[inside]
            solution[:, k] = np.linalg.solve(rows.T @ rows + 0.5 * np.eye(z.shape[1]), target[inside] @ rows)
            before, inside = inside, target * (z @ solution[:, k]) < cost
            if np.mean(inside != before) < 0.002 or not inside.any():
                break
    return basis @ solution[:-1], solution[-1]
