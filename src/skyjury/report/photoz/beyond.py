"""What a photo-z report says of objects beyond the labelled rows, and of wrong labels and zero points."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from skyjury.density.sed.model import SedModel
from skyjury.density.zero_points import ZeroPoints
from skyjury.io.strict_json import PlainData
from skyjury.report.document import Block, Caution, Section
from skyjury.report.features_used import some
from skyjury.report.plot import Plot, colour_bar

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Beyond the labelled rows"


def beyond_reach(fraction: float, of_what: str, with_sed: bool) -> str:
    rest = (
        "Their answers rest on the SED model, and no label has checked them."
        if with_sed
        else "There is no SED model, so their redshifts may be wrong by far more than their densities say."
    )
    unlike = "fainter, noisier, more distant or of other colours"
    return f"Of {of_what}, {fraction:.1%} lie beyond the labelled rows (flag 2): they are {unlike}. {rest}"


def catalog_caption(rows: int, effective: float, expected: float) -> str:
    return (
        f"For {1 - expected:.0%} of the catalogue the scores are measured, on {rows:,} held-out rows that "
        f"are weighted to look like it and count as {effective:,.0f}. For the other {expected:.0%} they are "
        "only expected, from the densities. Weights cannot mend a selection that depends on redshift "
        "itself."
    )


def catalog_basis(expected: float) -> str:
    """A sentence for the summary, if labels do not reach the whole catalogue."""
    text = f" Labels do not reach {expected:.0%} of it, so for that part these figures are only expected."
    return text if expected >= 0.005 else ""


def zero_point_notes(zero_points: ZeroPoints, bands: Sequence[str]) -> list[Block]:
    skipped = [band for number, band in enumerate(bands) if number not in zero_points.compared]
    notes: list[Block] = (
        [f"The catalogue's zero points were not checked in {some(skipped)}."] if skipped else []
    )
    return notes + [
        Caution(
            f"In {bands[one.band]}, the catalogue is {abs(one.magnitudes):.3f} ± {one.error:.3f} mag "
            f"{'fainter' if one.magnitudes > 0 else 'brighter'} than labelled galaxies of the same other "
            "colours. The model takes the catalogue's zero point, so use it on that catalogue; "
            "--no-zero-points keeps that of training."
        )
        for one in zero_points.offsets
    ]


def wrong_label_caution(fraction: float, outliers: float, without: float) -> Block:
    return Caution(
        f"About {fraction:.1%} of the training redshifts contradict their photometry, and were not learnt "
        f"from. The scores take every label as given: {outliers:.2%} of the held-out rows are outliers, and "
        f"{without:.2%} without the suspects."
    )


def suspect_section(suspects: PlainData) -> Section:
    listing = some(
        (f"{id} (z = {z:.4g})" for id, z in zip(suspects["id"], suspects["redshift"], strict=True)), 10
    )
    return Section(
        "Suspect redshifts",
        [f"More likely wrong than right, the surest first: {listing}. --suspects writes them all."],
    )


def sed_section(
    models: Sequence[SedModel],
    bands: Sequence[str],
    reference: int,
    magnitude: np.ndarray,
    extrapolated: Callable[[], np.ndarray],
) -> Section:
    """`extrapolated` gives that part of the answer for each row of `magnitude`, and runs only for a page."""
    ours, theirs = np.mean(
        [(m.inner_test_.outliers, m.inner_test_.neighbours_outliers) for m in models], axis=0
    )
    extrapolated = cache(extrapolated)

    def spectra(figure: "Figure") -> None:
        from matplotlib.cm import ScalarMappable

        (wavelength, flux), axes = models[0].spectra_, figure.subplots()
        shown = (wavelength > 1000) & (wavelength < 25_000)
        flux = flux / flux[:, np.abs(np.log(wavelength / 5700)) < 0.05].mean(axis=1, keepdims=True)
        order = np.argsort(-flux[:, np.abs(wavelength - 2500).argmin()])[:: max(len(flux) // 12, 1)]
        scale = ScalarMappable(cmap="coolwarm")
        for own, colour in zip(flux[order], scale.to_rgba(np.linspace(0, 1, len(order))), strict=True):
            axes.loglog(wavelength[shown], own[shown], color=colour, linewidth=1)
        axes.set(xlabel="rest wavelength (Å)", ylabel="flux per unit frequency", ylim=(0.004, 12))
        axes.set_xticks([at for at in (1000, 2000, 4000, 8000, 16_000) if at < wavelength[-1]])
        colour_bar(axes, scale, "").set_ticks([0, 1], labels=["bluest", "reddest"])

    def places(figure: "Figure") -> None:
        axes, blue = figure.subplots(), max(reference - 2, 0) if reference else 1
        x, y = (
            magnitude[:, reference],
            magnitude[:, min(blue, reference)] - magnitude[:, max(blue, reference)],
        )
        dots = axes.scatter(x, y, 4, extrapolated(), cmap="coolwarm", vmin=0, vmax=1, linewidths=0)
        colour_bar(axes, dots, "part that rests on the SED model")
        axes.set(
            xlim=np.nanquantile(x, [0.001, 0.999]) + np.array([-0.2, 0.2]),
            ylim=np.nanquantile(y, [0.003, 0.997]),
        )
        axes.set(
            xlabel=f"{bands[reference]} magnitude",
            ylabel=f"{bands[min(blue, reference)]} - {bands[max(blue, reference)]}",
        )

    return Section(
        TITLE,
        [
            "Objects unlike the labelled ones are answered by an SED model: galaxy spectra that were learnt "
            f"from the labelled rows. With the faintest labelled rows hidden from it, {ours:.1%} of "
            f"them were outliers; their nearest brighter neighbours gave {theirs:.1%}.",
            Plot(
                spectra,
                "Some of the learnt spectra, from the bluest to the reddest, made equal at 5700 Å.",
            ),
            Plot(
                places,
                "Where the answers rest on those spectra (1) rather than on labelled rows (0).",
            ),
        ],
        brief=False,
    )
