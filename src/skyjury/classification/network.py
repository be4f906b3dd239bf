"""The multilayer perceptron."""

from typing import Any

import numpy as np

from skyjury.classification.base import ArrayClassifier, softmax
from skyjury.classification.inputs import INPUTS
from skyjury.learning.blocks import map_rows
from skyjury.learning.folds import draw_seed
from skyjury.learning.network import forward, log_softmax, new_layers
from skyjury.learning.trainer import train
from skyjury.storable import storable

BATCH = 256
MOST_WAVES = 256


@storable
class NetworkClassifier(ArrayClassifier):
    """The mean of `networks` multilayer perceptrons, trained on the log loss.

    Beside each input x they see `waves` sines, sin(a x + b), with a and b learnt, which let them draw the
    sharp edges that trees do (after Gorishniy, Rubachev and Babenko 2022). The sizes of the `hidden` layers,
    the number of `steps`, the weight `decay` and the `noise` added to inputs in training follow the number
    of rows unless given. `inputs` is "robust" or "standard".
    """

    def __init__(
        self,
        *,
        hidden: tuple[int, ...] | None = None,
        waves: int = 2,
        networks: int = 2,
        steps: int | None = None,
        rate: float = 0.02,
        decay: float | None = None,
        noise: float | None = None,
        inputs: str = "robust",
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.waves = waves
        self.networks = networks
        self.steps = steps
        self.rate = rate
        self.decay = decay
        self.noise = noise
        self.inputs = inputs
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, groups: np.ndarray | None) -> None:
        rng = np.random.default_rng(draw_seed(self.random_state))
        self.inputs_ = INPUTS[self.inputs]().fit(X)
        x, size = self.inputs_.transform(X), weight.sum() / 10_000
        ample = size / max(1, x.shape[1] / 25)  # more features need more rows
        hidden = ((48, 48) if size < 3 else (64, 64, 64)) if self.hidden is None else self.hidden
        waves = min(self.waves, MOST_WAVES // x.shape[1]) * x.shape[1]
        noise = min(0.04 * ample**-0.7, 0.6) if self.noise is None else self.noise
        width = np.float32(noise * 12**0.5)  # of uniform noise, which is quicker to draw than Gaussian

        def fit_one() -> Any:
            start = {
                "frequency": rng.normal(0, 2, waves).astype("f4"),
                "phase": rng.uniform(-np.pi, np.pi, waves).astype("f4"),
                "layers": new_layers([x.shape[1] + waves, *hidden, len(self.classes_)], rng),
            }
            return train(
                _loss,
                start,
                [x, y.astype(np.int32)],
                steps=self.steps or int(np.clip(600 * size**0.7, 200, 12_000)),
                batch=BATCH,
                rate=self.rate,
                decay=min(0.8 * ample**-0.7, 3.0) if self.decay is None else self.decay,
                sample_weight=weight,
                rng=rng,
                augment=lambda rng, x, y: (x + width * (rng.random(x.shape, dtype="f4") - 0.5), y),
            )

        self.parameters_ = [fit_one() for _ in range(self.networks)]

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        x = self.inputs_.transform(X)
        return np.mean([softmax(map_rows(_scores, network, x)) for network in self.parameters_], axis=0)


def _scores(xp: Any, parameters: Any, x: Any) -> Any:
    repeated = xp.tile(x, len(parameters["phase"]) // x.shape[1])
    waves = xp.sin(repeated * parameters["frequency"] + parameters["phase"])
    return forward(xp, parameters["layers"], xp.concatenate([x, waves], axis=1))


def _loss(xp: Any, parameters: Any, x: Any, y: Any) -> Any:
    scores = log_softmax(xp, _scores(xp, parameters, x))
    return -xp.sum(scores * (y[:, None] == xp.arange(scores.shape[1]))) / len(y)
