"""The scores of photometric redshifts, in sentences and in tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from skyjury.density.metrics import OUTLIER
from skyjury.density.scored import Scored
from skyjury.io.strict_json import PlainData
from skyjury.report.document import LOWER, ZERO, Block, Caution, Meaning, Section, Tabulation
from skyjury.report.photoz.plots import plot_members
from skyjury.report.plot import HALF, Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCORES = {
    "nmad": ("NMAD", ".4f"),
    "outliers": ("outliers", ".2%"),
    "bias": ("bias", "+.4f"),
    "coverage_68": ("in the 68% interval", ".1%"),
    "coverage_95": ("in the 95% interval", ".1%"),
    "cde_loss": ("CDE loss", ".3f"),
    "log_score": ("log score", ".3f"),
    "crps": ("CRPS", ".4f"),
    "outliers_rail": ("outliers, by RAIL's rule", ".2%"),
    "squared_risk": ("squared risk", ".5f"),
    "pit_ks": ("PIT KS distance", ".4f"),
    "pit_outliers": ("PIT outliers", ".2%"),
}
MAIN_SCORES = 6  # the first, which the terminal shows
MEANINGS = {
    "NMAD": Meaning("The scatter of (z_phot - z) / (1 + z), in a form that outliers do not sway.", LOWER),
    "outliers": Meaning(f"Objects whose z_phot is off by more than {OUTLIER} (1 + z).", LOWER),
    "bias": Meaning("The median of (z_phot - z) / (1 + z); positive if z_phot is too high.", ZERO),
    "in the 68% interval": Meaning(
        "True redshifts within the central 68% of their densities; fewer if those are too narrow.",
        "68% is best",
    ),
    "in the 95% interval": Meaning(
        "True redshifts within the central 95% of their densities.", "95% is best"
    ),
    "CDE loss": Meaning(
        "The squared error of the densities, less a constant: compare it only on the same objects.", LOWER
    ),
    "log score": Meaning("The mean of -ln(density) at the true redshift.", LOWER),
    "CRPS": Meaning("The mean distance, in redshift, of a density from the truth.", LOWER),
    "outliers, by RAIL's rule": Meaning(
        "Off by over 0.06 (1 + z) and three times the scatter, so a wide scatter lowers it.", LOWER
    ),
    "squared risk": Meaning("The mean of (z_phot - z)², which outliers dominate.", LOWER),
    "PIT KS distance": Meaning("How far the PIT, plotted under Calibration, is from uniform.", LOWER),
    "PIT outliers": Meaning("True redshifts in the outermost 0.01% at either end of their densities.", LOWER),
}


def quality(scores: PlainData, lead: str) -> str:
    """One sentence, which `lead` begins, as in "For 100 objects"."""
    text = (
        f"{lead}, the estimated redshift z_phot has a scatter of {scores['nmad']:.2g} (1 + z) and a bias of "
        f"{scores['bias']:+.3f}, and is off by more than {OUTLIER} (1 + z) for {scores['outliers']:.1%}"
    )
    if "coverage_68" in scores:
        text += f"; the 68% intervals hold the true redshift for {scores['coverage_68']:.0%}"
    return f"{text}."


def score_table(
    columns: Mapping[str, PlainData], caption: str = "", meanings: Mapping[str, Meaning] = MEANINGS
) -> Tabulation:
    """Scores with their standard errors, in one column for each set. A set may lack some."""

    def cell(scores: PlainData, name: str, form: str) -> str:
        if scores.get(name) is None:
            return ""
        error = scores.get(f"{name}_error")
        return f"{scores[name]:{form}}" + ("" if error is None else f" ± {error:{form.lstrip('+')}}")

    rows = [
        [label, *cells]
        for name, (label, form) in SCORES.items()
        if any(cells := [cell(own, name, form) for own in columns.values()])
    ]
    return Tabulation(["score", *columns], rows, caption, meanings, brief_rows=MAIN_SCORES)


def member_section(scored: Scored, weights: Mapping[str, float]) -> Section:
    """Each member against the stack."""
    names = [*scored.member_losses, "stack"]
    losses = [scored.mean(loss) for loss in (*scored.member_losses.values(), scored.rows.cde_loss)]
    differences = {
        name: scored.mean(loss - scored.rows.cde_loss) for name, loss in scored.member_losses.items()
    }

    def draw(figure: "Figure") -> None:
        plot_members(figure.subplots(), names, [loss for loss, _ in losses], [error for _, error in losses])

    rows = [[name, "{:.3f} ± {:.3f}".format(*loss), "", ""] for name, loss in zip(names, losses, strict=True)]
    for row, (name, difference) in zip(rows, differences.items(), strict=False):
        row[2:] = "{:+.3f} ± {:.3f}".format(*difference), f"{weights[name]:.2f}"
    meanings = MEANINGS | {
        "difference from the stack": Meaning("Positive if the member alone does worse."),
        "weight": Meaning(
            "Each member is one method, and this is its part in their mean. The stack is the whole model."
        ),
    }
    blocks: list[Block] = [
        Tabulation(["member", "CDE loss", "difference from the stack", "weight"], rows, meanings=meanings),
        Plot(
            draw,
            "Each member's loss and the stack's, with standard errors. All are scored on the same rows, so "
            "their differences are known better than these bars suggest.",
            (HALF, 0.8 + 0.3 * len(names)),
        ),
    ]
    for name, (excess, error) in differences.items():
        if -excess > max(3 * error, 0.01 * abs(losses[-1][0])) and len(scored.z) >= 30:
            blocks.append(Caution(f"On these rows {name} alone does better than the stack."))
    return Section("Members", blocks)
