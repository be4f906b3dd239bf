"""The five tables and two figures of Musetti and Izbicki 2020, for the user's own data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skyjury.density.scored import Scored
from skyjury.report.document import LOWER, Block, Meaning, Section, Tabulation
from skyjury.report.photoz.plots import plot_against_truth
from skyjury.report.photoz.scores import MEANINGS
from skyjury.report.photoz.sections import sample_densities
from skyjury.report.plot import THIRD, Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class PaperResults:
    """What the paper's protocol found. Each array has one entry for each test row."""

    members: Mapping[str, np.ndarray]
    """The thirteen point estimates."""
    combiners: Mapping[str, np.ndarray]
    """Their mean, their median and the stacks."""
    gains: Mapping[str, float]
    """Of each estimate, in the XGBoost stack."""
    coefficients: Mapping[str, float]
    """Of each estimate, in the lasso stack."""
    losses: Mapping[str, np.ndarray]
    """The rows' CDE losses, for each density member and combiner."""
    weights: Mapping[str, float]
    """Of each density member."""


def paper_sections(results: PaperResults, scored: Scored) -> list[Section]:
    """`scored` holds the test rows with their weighted densities."""
    estimates = {**results.members, **results.combiners}
    risks = {name: scored.mean((z_phot - scored.z) ** 2) for name, z_phot in estimates.items()}
    ranked = sorted(risks, key=risks.__getitem__)
    members = [name for name in ranked if name in results.members]
    combiners = [name for name in ranked if name in results.combiners]

    def scatter(name: str, figure: "Figure") -> None:
        axes = plot_against_truth(figure.subplots(), estimates[name], scored.z, scored.weight)
        axes.set(title=name, ylabel="estimate")

    def risk(name: str) -> list[str]:
        kind = "combiner" if name in results.combiners else "member"
        return [name, kind, "{:.3f} ± {:.3f}".format(*1000 * np.array(risks[name]))]

    total = sum(results.gains.values()) or 1
    gains = {name: gain / total for name, gain in results.gains.items()}
    chosen = {name: value for name, value in results.coefficients.items() if value}
    points: list[Block] = [
        Tabulation(
            ["estimate", "kind", "squared risk (x 1000)"],
            [risk(name) for name in ranked],
            "Table 1. The mean of (estimate - z)² on the test rows, with its standard error.",
            {"squared risk (x 1000)": Meaning(MEANINGS["squared risk"].text, LOWER)},
        ),
        _largest_first(
            gains, "part of the gain", "Table 2. Each estimate's importance in the XGBoost stack."
        ),
        _largest_first(chosen, "coefficient", "Table 3. The lasso stack. It drops the estimates not listed."),
        Plot(
            [partial(scatter, name) for name in (*members[:2], *combiners[:1])],
            "Figure 1. The two best members and the best combiner, against the truth.",
            (THIRD, 2.7),
        ),
    ]
    losses = {name: scored.mean(rows) for name, rows in results.losses.items()}
    figure = sample_densities(scored, 1)
    figure.caption = f"Figure 2. {figure.caption}"
    densities: list[Block] = [
        Tabulation(
            ["density", "CDE loss"],
            [
                [name, "{:.3f} ± {:.3f}".format(*losses[name])]
                for name in sorted(losses, key=losses.__getitem__)
            ],
            "Table 4. The CDE loss on the test rows, with its standard error.",
            MEANINGS,
        ),
        _largest_first(results.weights, "weight", "Table 5. The weights of the combined density."),
        figure,
    ]
    return [Section("The paper: point estimates", points), Section("The paper: densities", densities)]


def _largest_first(values: Mapping[str, float], label: str, caption: str) -> Tabulation:
    order = sorted(values, key=lambda name: -abs(values[name]))
    return Tabulation(["member", label], [[name, f"{values[name]:.3f}"] for name in order], caption)
