"""Features as each kind of member needs them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skyjury.errors import check_choice
from skyjury.learning.blocks import chunks
from skyjury.learning.scaling import SAMPLE, Scaler, thin
from skyjury.storage.schema import stored

SKEW = 8  # how much longer the upper tail must be than the lower for a column to count as spanning decades
MOST_AXES, MOST_ROTATED = 64, 256
NULL = 1e-6  # of the largest variance; below it an axis is none, as where a colour repeats its magnitudes


@stored("principal-axes", 1, "columns reach centre precision rotation scaler")
@dataclass(frozen=True)
class Axes:
    """The principal axes of the more complete features, each scaled to a spread of one.

    Where features are strongly correlated, as magnitudes are, the classes differ along the weakest axes. A
    tree cannot cut along those, and a network is slow to find them. An outlier or an imputed median would
    drown them, so they are learnt from ordinary, complete rows, and a missing value becomes its mean given
    the row's other values.
    """

    columns: np.ndarray
    reach: float  # in standard units; a value further out counts as this far
    centre: np.ndarray
    precision: np.ndarray  # the inverse of the covariance
    rotation: np.ndarray  # (columns, axes)
    scaler: Scaler

    @classmethod
    def learn(cls, z: np.ndarray, y: np.ndarray | None = None, reach: float = 8.0) -> Self | None:
        """From standardised features; None if fewer than two are complete and independent enough.

        With the classes `y`, Fisher's linear discriminants follow the principal axes.
        """
        order = np.argsort(np.isnan(z).sum(axis=0), kind="stable")[:MOST_ROTATED]
        complete = np.logical_and.accumulate(~np.isnan(z[:, order]), axis=1).mean(axis=0)
        columns = np.sort(order[complete >= np.clip(500 / len(z), 0.3, 0.95)])
        rows = ~np.isnan(z[:, columns]).any(axis=1)
        x = z[rows][:, columns].clip(-reach, reach)
        if min(x.shape) < 2 or not (found := _ordinary_covariance(x)):
            return None
        centre, values, vectors = found
        real = np.flatnonzero(values > NULL * values[-1])[::-1]
        precision = (vectors / values.clip(NULL * values[-1])) @ vectors.T
        whitening = vectors[:, real] / np.sqrt(values[real])
        rotation = whitening[:, : MOST_AXES if len(real) <= MOST_AXES else MOST_AXES // 2]
        if y is not None:
            y, white = y[rows], ((x - centre) @ whitening).clip(-reach, reach)
            offsets = [white[y == c].mean(axis=0) * np.mean(y == c) ** 0.5 for c in np.unique(y)]
            between = np.linalg.svd(offsets, full_matrices=False)[2][: len(offsets) - 1]
            rotation = np.hstack([rotation, whitening @ between.T])
        return cls(columns, reach, centre, precision, rotation, Scaler.robust((x - centre) @ rotation))

    def transform(self, z: np.ndarray) -> np.ndarray:
        x = z[:, self.columns].clip(-self.reach, self.reach) - self.centre
        missing = np.isnan(x)
        x[missing], counts = 0, missing.sum(axis=1)
        for count in np.unique(counts[counts > 0]):  # rows that lack as many values are solved together
            alike = np.flatnonzero(counts == count)
            for rows in (alike[part] for part in chunks(len(alike), 1 + 1_000_000 // count**2)):
                lacking = np.nonzero(missing[rows])[1].reshape(-1, count)
                pull = np.take_along_axis(x[rows] @ self.precision, lacking, axis=1)
                block = self.precision[lacking[:, :, None], lacking[:, None, :]]
                x[rows[:, None], lacking] = -np.linalg.solve(block, pull[..., None])[..., 0]
        return self.scaler.transform(x @ self.rotation)


def _ordinary_covariance(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The mean, and the covariance's eigenvalues and eigenvectors, without far outliers; None for a line."""
    kept = np.ones(len(x), dtype=bool)
    for _ in range(4):
        centre, (values, vectors) = x[kept].mean(axis=0), np.linalg.eigh(np.cov(x[kept].T))
        real = values > NULL * values[-1] + 1e-12
        if real.sum() < 2:
            return None
        distance = (((x - centre) @ vectors[:, real]) ** 2 / values[real]).sum(axis=1)
        kept = distance <= max(10 * np.median(distance), np.quantile(distance, 0.9))
    return centre, values, vectors


@stored("robust-inputs", 2, "logged_ softening_ scaler_ marked_ axes_")
class RobustInputs:
    """Logarithms of the columns that span decades, robust scaling, and a 0 or 1 for each kind of missing
    value. With `axes`, the `Axes` of those too.
    """

    def fit(self, X: np.ndarray, y: np.ndarray | None = None, *, axes: bool = False) -> Self:
        X, y = thin(X), None if y is None else thin(y)
        missing = np.isnan(X)
        known = np.where(missing.all(axis=0), 0, X)
        least, low, middle, high = np.nanpercentile(known, [0, 5, 50, 95], axis=0)
        self.logged_ = np.flatnonzero((least >= 0) & (low > 0) & (high - middle > SKEW * (middle - low)))
        # log(x + s), with the s that puts the median midway between the other two percentiles.
        low, middle, high = low[self.logged_], middle[self.logged_], high[self.logged_]
        self.softening_ = np.maximum((middle**2 - low * high) / (low + high - 2 * middle), low / 2)
        self.scaler_ = Scaler.robust(self._logarithms(X))
        often = np.flatnonzero(missing.mean(axis=0) > 0.01)
        self.marked_ = np.array(list({missing[:, j].tobytes(): j for j in often}.values()), dtype=np.intp)
        self.axes_ = Axes.learn(self.standardise(X), y) if axes else None
        return self

    def standardise(self, X: np.ndarray) -> np.ndarray:
        """The logarithms and the linear scaling alone. NaN stays."""
        return self.scaler_.standardise(self._logarithms(X))

    def transform(self, X: np.ndarray) -> np.ndarray:
        if len(X) > SAMPLE:  # in pieces, since each step makes a float64 copy
            return np.vstack([self.transform(X[rows]) for rows in chunks(len(X), SAMPLE)])
        values = self._logarithms(X)
        rotated = [self.axes_.transform(self.scaler_.standardise(values))] if self.axes_ else []
        return np.hstack([self.scaler_.transform(values), np.isnan(X[:, self.marked_]), *rotated])

    def _logarithms(self, X: np.ndarray) -> np.ndarray:
        X = X.copy()
        X[:, self.logged_] = np.log(X[:, self.logged_].clip(0) + self.softening_)
        return X


@stored("tree-inputs", 2, "factor_ robust_")
class TreeInputs:
    """Trees work in float32, which cannot hold a luminosity in erg/s: such columns are scaled to fit.

    With `axes`, the `Axes` for the classes `y` follow the columns.
    """

    def fit(self, X: np.ndarray, y: np.ndarray, *, axes: bool = False) -> Self:
        size = np.fmax.reduce(np.abs(thin(X)), initial=0)
        self.factor_ = 1 / np.where((size > 1e30) | ((size < 1e-3) & (size > 0)), size, 1)
        self.robust_ = RobustInputs().fit(X, y, axes=True) if axes else None
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            x = np.multiply(X, self.factor_, out=np.empty(X.shape, np.float32))
        x.clip(-1e37, 1e37, out=x)
        if self.robust_ and self.robust_.axes_:
            return np.hstack([x, self.robust_.axes_.transform(self.robust_.standardise(X))])
        return x


def smooth_inputs(kind: str, X: np.ndarray, axes: bool) -> RobustInputs | Scaler:
    """ "robust" inputs; the papers' "standard": mean imputation, then mean 0 and variance 1; or "range",
    which divides by a quarter of the range instead, and so leaves a feature that seldom varies small.
    """
    check_choice("kind of inputs", kind, ("robust", "standard", "range"))
    if kind == "robust":
        return RobustInputs().fit(X, axes=axes)
    scaler, extent = Scaler.standard(X), np.fmax.reduce(X) - np.fmin.reduce(X)
    return scaler if kind == "standard" else replace(scaler, scale=np.fmax(extent / 4, scaler.scale / 2))
