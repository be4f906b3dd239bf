"""The tables and the plot of a catalogue's redshift distributions."""

from collections.abc import Sequence

import numpy as np

from skyjury.report.document import LOWER, Block, Caution, Meaning, Section, Tabulation
from skyjury.report.opening import with_summary
from skyjury.report.photoz.plots import plot_nz
from skyjury.report.plot import Plot

FEWEST_FIELDS = 5
SOURCES = {
    "labels": "finite labels",
    "sample_variance": "sample variance",
    "extrapolation": "extrapolation",
    "wrong_labels": "wrong labels",
    "objects": "few objects",
    "zero_points": "zero points",
}
MEANINGS = {
    "effective": Meaning("The number of equally weighted objects that would be as precise."),
    "mean z": Meaning("The mean redshift of the bin, with its standard error."),
    "standard deviation": Meaning("The width of the bin's n(z)."),
    "mean of the sum": Meaning("The mean of the summed densities, before the labelled rows correct it."),
    "direct calibration": Meaning(
        "The mean of the labelled rows, weighted to look like the bin. It should be near the mean z, unless "
        "much of the bin is extrapolated."
    ),
    "extrapolated": Meaning("The part of the bin that is unlike any labelled row.", LOWER),
    "finite labels": Meaning("From the limited number of labelled rows."),
    "sample variance": Meaning("From large-scale structure in the labelled fields."),
    "extrapolation": Meaning("From objects that are unlike any labelled row."),
    "wrong labels": Meaning("From training redshifts that may be wrong."),
    "few objects": Meaning("From the limited number of objects in the bin."),
    "zero points": Meaning("From the correction of the catalogue's zero points."),
}
UNCHECKED = "No warning arose, but only true redshifts can confirm this: `skyjury evaluate` does."


def nz_sections(
    summary: dict[str, np.ndarray],
    grid: np.ndarray,
    nz: np.ndarray,
    fields: int | None,
    warnings: Sequence[str],
    rows: Sequence[str],
) -> list[Section]:
    """The labelled rows lie in so many `fields`: 0 if that is unknown, None if there are no errors.

    `rows` are sentences on the objects that were summed.
    """
    forms = {"bin": "nz_{bin}"}
    forms |= {"z_phot": "{z_phot_min:g} to {z_phot_max:g}"} if "z_phot_min" in summary else {}
    forms |= {"objects": "{objects:,}", "effective": "{effective_objects:,.0f}"}
    for label, name in (("mean z", "z_mean"), ("standard deviation", "z_std")):
        forms[label] = f"{{{name}:.4f}}" + ("" if fields is None else f" ± {{{name}_error:.4f}}")

    def table(forms: dict[str, str], caption: str = "") -> Tabulation:
        bins = [dict(zip(summary, values, strict=True)) for values in zip(*summary.values(), strict=True)]
        cells = [[form.format(**one) for form in forms.values()] for one in bins]
        return Tabulation(list(forms), cells, caption, MEANINGS, open_rows=30)

    names = [f"nz_{number}" for number in summary["bin"]]
    plot = Plot(
        lambda figure: plot_nz(figure.subplots(), grid, nz, labels=names),
        "Each bin's distribution of redshifts, n(z), with an area of 1.",
        (5.5, 3.6),
    )
    caption = "The summed densities" + ", corrected by the labelled rows that are like each bin" * (
        fields is not None
    )
    sections = [
        Section("Checks", [*map(Caution, warnings), *_of_fields(fields)]),
        Section("Bins", [table(forms, f"{caption}."), plot]),
    ]
    if fields is not None:
        others = {
            "mean of the sum": "{z_mean_summed:.4f}",
            "direct calibration": "{z_mean_direct:.4f} ± {z_mean_direct_error:.4f}",
            "extrapolated": "{extrapolated:.0%}",
        }
        sources = {label: f"{{z_mean_error_{name}:.4f}}" for name, label in SOURCES.items()}
        budget = table(
            {"bin": "nz_{bin}"} | sources,
            "What each source adds to the error of the mean, in quadrature; lower is better.",
        )
        sections.append(Section("Cross-checks", [table({"bin": "nz_{bin}"} | others)]))
        sections.append(Section("Errors of the means", [budget], brief=False))
    return with_summary(_quality(summary), [*sections, Section("Rows", [*rows])], UNCHECKED)


def _quality(summary: dict[str, np.ndarray]) -> str:
    filled = summary["objects"] > 0

    def span(name: str, form: str) -> str:
        values = summary[name][filled]
        return " to ".join(dict.fromkeys(f"{value:{form}}" for value in (values.min(), values.max())))

    bins = (
        "one bin, whose mean redshift is"
        if filled.sum() == 1
        else f"{filled.sum()} bins, with mean redshifts of"
    )
    text = f"{summary['objects'].sum():,} objects fall in {bins} {span('z_mean', '.3f')}."
    if "z_mean_error_labels" not in summary:
        return text
    largest = max(SOURCES, key=lambda name: np.nansum(summary[f"z_mean_error_{name}"] ** 2))
    return (
        f"{text} A mean is uncertain by {span('z_mean_error', '.2g')}, most of all from {SOURCES[largest]}."
    )


def _of_fields(fields: int | None) -> list[Block]:
    if fields == 0:
        return [
            "The labelled rows had no positions, so these errors hold sample variance only between groups."
        ]
    if fields and fields < FEWEST_FIELDS:
        text = (
            f"The labelled rows lie in {fields} field{'s' * (fields > 1)}, too few to tell the sample "
            "variance. The errors hold only what differs within a field."
        )
        return [Caution(text)]
    return []
