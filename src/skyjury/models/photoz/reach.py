"""How far the labelled rows reach, in brightness, colour and depth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skyjury.learning.domain import TrainingDomain
from skyjury.storage.schema import stored

RARE = 0.02  # the members cannot learn what a missing value means if fewer of their rows have it


@stored("label-reach", 1, "domain rare starts widths odd_colours")
@dataclass(frozen=True)
class Reach:
    """Gives each row a number from 0, where labelled rows like it abound, to 1, where there are none.

    It rises along ramps in some `measures`: the magnitude, each band's excess noise, and the mean of those.
    """

    domain: TrainingDomain
    rare: np.ndarray  # (bands + other features,): those that the labelled rows hardly ever lacked
    starts: np.ndarray  # (measures,), or empty
    widths: np.ndarray
    odd_colours: float  # the number for a row outside the domain

    @classmethod
    def learn(cls, coordinates: np.ndarray, missing: np.ndarray, measures: np.ndarray | None) -> Self:
        domain, rare = TrainingDomain().fit(coordinates), missing.mean(axis=0) < RARE
        if measures is None:
            return cls(domain, rare, np.empty(0), np.empty(0), 0.0)
        few = np.clip(5 / len(measures), 0.001, 0.01)
        usual, unusual, extreme = np.quantile(measures, [0.98, 1 - few, 0.999], axis=0)
        starts, widths = extreme + 0.1, np.full(len(usual), 0.5)
        starts[0], widths[0] = unusual[0] - 0.05, 0.25
        starts[-1], widths[-1] = usual[-1] + 0.05, min(unusual[-1] - usual[-1], 0.3) + 0.2
        return cls(domain, rare, starts.astype("f4"), widths.astype("f4"), 0.5)

    def beyond(self, outside: np.ndarray, measures: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """That number for each row, given which are outside the domain; and how far the members have a say.

        They still know much about a galaxy that is only fainter. Of a noisier one they do not.
        """
        odd = np.float32(self.odd_colours) * outside
        if measures is None or not len(self.starts):
            return odd, np.zeros_like(odd)
        steps = ((measures - self.starts) / self.widths).clip(0, 1)
        noisy = steps[:, 1:].max(axis=1)
        return np.maximum.reduce([odd, steps[:, 0], noisy]), 1 - noisy
