"""The multilayer perceptron."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from skyjury.classification.base import ArrayClassifier, Seed
from skyjury.classification.boosting import useful_features
from skyjury.classification.inputs import smooth_inputs
from skyjury.learning.blocks import map_rows
from skyjury.learning.folds import draw_seed
from skyjury.learning.network import forward, log_softmax, new_layers
from skyjury.learning.scaling import thin
from skyjury.learning.trainer import train
from skyjury.storage.schema import stored

MOST_EDGES = 256  # of all inputs together
MASKS = 2048  # dropout patterns to pick from, which is quicker than drawing one for each row


@stored(
    "network-classifier",
    2,
    "layers units edges networks steps length decay noise dropout regularisation noisy_fraction inputs axes "
    "feature_fraction random_state n_features_in_ classes_ columns_ inputs_ parameters_",
)
class NetworkClassifier(ArrayClassifier):
    """The mean of several multilayer perceptrons, trained on the log loss.

    A setting that is None follows the numbers of rows and features.

    Parameters
    ----------
    layers, units
        The number of hidden layers, and of units in each.
    edges
        Beside each input x the networks see so many soft steps, tanh(a (x - b)), which let them cut as
        sharply as trees do (after Gorishniy, Rubachev and Babenko 2022). Both a and b are learnt.
    networks
        How many are averaged.
    steps, length
        The number of batches in training, and a factor on it.
    decay, noise, dropout
        The weight decay, the noise added to the scaled inputs, and the fraction of units dropped in training.
    regularisation
        A factor on the decay and the noise.
    noisy_fraction
        The fraction of each batch that comes from the `noisy` copies, if `fit` is given any.
    inputs
        "robust" takes logarithms of columns that span decades, scales by percentiles and marks missing
        values. "standard" imputes the mean and scales to unit variance, and "range" by the range.
    axes
        Whether robust inputs also have the features' principal axes, each with a spread of one.
    feature_fraction
        The networks see only this fraction of the features, but four at least: those that boosted trees find
        most useful. Unlike trees, they cannot ignore many useless ones.
    random_state
        Fixes every random choice.
    """

    def __init__(
        self,
        *,
        layers: int | None = None,
        units: int | None = None,
        edges: int = 4,
        networks: int | None = None,
        steps: int | None = None,
        length: float = 1.0,
        decay: float | None = None,
        noise: float | None = None,
        dropout: float | None = None,
        regularisation: float = 1.0,
        noisy_fraction: float = 0.0,
        inputs: str = "robust",
        axes: bool = True,
        feature_fraction: float = 1.0,
        random_state: Seed = 0,
    ) -> None:
        self.layers = layers
        self.units = units
        self.edges = edges
        self.networks = networks
        self.steps = steps
        self.length = length
        self.decay = decay
        self.noise = noise
        self.dropout = dropout
        self.regularisation = regularisation
        self.noisy_fraction = noisy_fraction
        self.inputs = inputs
        self.axes = axes
        self.feature_fraction = feature_fraction
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        noisy: ArrayLike | None = None,
    ) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X
            Shape (rows, features), with NaN for a missing value.
        y, sample_weight, groups
            Shape (rows,): the classes, the weights, and groups, which a network has no use for.
        noisy
            Shape (rows, copies, features): the rows as noisier measurements, for noise augmentation.

        Returns
        -------
        self
        """
        return self._fit_checked(X, y, sample_weight, {"groups": groups, "noisy": noisy})

    def _trial_settings(self, features: int, noisy: bool) -> dict[str, object]:
        futile = {"noisy_fraction": not noisy, "feature_fraction": features < 20}
        fewer: dict[str, object] = {"networks": max(1, (self.networks or 1) // 3)}
        return fewer | {name: getattr(self, name) for name, fixed in futile.items() if fixed}

    def _fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        groups: np.ndarray | None,
        noisy: np.ndarray | None = None,
    ) -> None:
        rng = np.random.default_rng(draw_seed(self.random_state))
        self.columns_ = useful_features(X, y, weight, self.feature_fraction, draw_seed(self.random_state))
        if self.columns_ is not None:
            X, noisy = X[:, self.columns_], None if noisy is None else noisy[..., self.columns_]
        self.inputs_ = smooth_inputs(self.inputs, X, self.axes)
        x, size = self.inputs_.transform(X), weight.sum() / 10_000
        if noisy is not None and self.noisy_fraction:
            copies = noisy.shape[1]
            x = np.vstack([x, self.inputs_.transform(noisy.reshape(-1, X.shape[1]))])
            y, fraction = np.append(y, y.repeat(copies)), self.noisy_fraction
            weight = np.append(weight * (1 - fraction), weight.repeat(copies) * fraction / copies)
        scarcity = (max(1, X.shape[1] / 25) / size) ** 0.7  # more features need more rows
        layers = (2 if size < 3 else 3) if self.layers is None else self.layers
        units, edges = self.units or 64, min(self.edges, MOST_EDGES // x.shape[1])
        steps = self.length * (self.steps or np.clip(1000 * size**0.7, 200, 12_000))
        decay = self.regularisation * (min(0.6 * scarcity, 3.0) if self.decay is None else self.decay)
        noise = self.regularisation * (min(0.04 * scarcity, 0.6) if self.noise is None else self.noise)
        dropout = 0.25 * min(scarcity, 1) if self.dropout is None else self.dropout
        masks = ((rng.random((MASKS, layers, units)) >= dropout) / (1 - dropout)).astype("f4")

        def add_noise(rng: np.random.Generator, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
            uniform = rng.random(x.shape, dtype="f4") - 0.5  # quicker to draw than Gaussian
            return x + np.float32(noise * 12**0.5) * uniform, y, masks.take(rng.choice(MASKS, len(y)), axis=0)

        def fit_one() -> Any:
            levels = (np.arange(edges) + rng.uniform(0.2, 0.8)) / max(edges, 1)
            start = {
                "place": np.quantile(thin(x), levels, axis=0).ravel().astype("f4"),
                "log_slope": np.ones(edges * x.shape[1], "f4"),
                "layers": new_layers([(1 + edges) * x.shape[1], *[units] * layers, len(self.classes_)], rng),
            }
            return train(
                _loss,
                start,
                [x, y.astype(np.int32)],
                steps=int(steps),
                rate=0.02,
                decay=decay,
                sample_weight=weight,
                rng=rng,
                augment=add_noise,
            )

        self.parameters_ = [fit_one() for _ in range(self.networks or (2 if size < 3 else 1))]

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        x = self.inputs_.transform(X if self.columns_ is None else X[:, self.columns_])
        # These layers are too small to gain from compiling.
        scores = [map_rows(_scores, network, x, compile_from=np.inf) for network in self.parameters_]
        return softmax(np.asfortranarray(scores), axis=2).sum(axis=0)


def _scores(xp: Any, parameters: Any, x: Any, keep: Any = None) -> Any:
    repeated = xp.tile(x, len(parameters["place"]) // x.shape[1])
    edges = xp.tanh((repeated - parameters["place"]) * xp.exp(parameters["log_slope"]))
    return forward(xp, parameters["layers"], xp.concatenate([x, edges], axis=1), keep)


def _loss(xp: Any, parameters: Any, x: Any, y: Any, keep: Any) -> Any:
    scores = log_softmax(xp, _scores(xp, parameters, x, keep))
    return -xp.sum(scores * (y[:, None] == xp.arange(scores.shape[1]))) / len(y)
