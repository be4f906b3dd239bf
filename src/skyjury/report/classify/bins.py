"""Completeness and contamination in bins of a magnitude or of any other column."""

from functools import partial

import numpy as np

from skyjury.report.bins import Bins
from skyjury.report.classify.plots import omitted, plot_bins
from skyjury.report.classify.scores import MEANINGS, PER_CLASS, Report, Scored
from skyjury.report.document import Section, Tabulation
from skyjury.report.plot import Plot


def binned(scored: Scored, bins: Bins | None) -> Report:
    if bins is None:
        return {}, []
    rows = {label: np.flatnonzero(bins.place == k) for k, label in enumerate(bins.labels)}
    found = {label: scored.per_class(scored.likeliest, some) for label, some in rows.items() if len(some)}
    cells = [row for label, one in found.items() for row in one.cells(label)]
    table = Tabulation(
        [bins.column, "class", *PER_CLASS],
        cells,
        "Each class in each bin.",
        MEANINGS,
        open_rows=None if len(cells) <= (60 if bins.asked else 24) else 0,
    )
    panels = [partial(plot_bins, column=bins.column, bins=found, score=score) for score in PER_CLASS[1:]]
    plot = Plot(
        panels,
        f"Every object counted as its likeliest class, with 68% intervals.{omitted(len(scored.names))}",
    )
    section = Section(f"By {bins.column}", [plot, table], brief=bins.asked)
    scores = [{"bin": label, "classes": one.json()} for label, one in found.items()]
    return {"by": bins.column, "bins": scores}, [section] if found else []
