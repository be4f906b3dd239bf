"""What a regression's summary and report say of its members and their scores."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np
from sklearn.base import BaseEstimator

from skyjury.io.strict_json import PlainData
from skyjury.regression.base import BayesianRegressor
from skyjury.regression.jury import FEWEST_OBJECTS, RegressionJury, Rows
from skyjury.regression.linear import LinearRelation
from skyjury.regression.noise import LearntNoise, RelativeNoise
from skyjury.regression.published import PublishedRegressor
from skyjury.report.bars import MOST_BARS, plot_largest
from skyjury.report.bins import Bins
from skyjury.report.document import HIGHER, LOWER, ZERO, Block, Caution, Meaning, Section, Tabulation
from skyjury.report.features_used import some
from skyjury.report.opening import checks_section, with_summary
from skyjury.report.plot import HALF, Plot
from skyjury.report.regress import plots
from skyjury.report.regress.checks import CHECKED, concerns
from skyjury.report.regress.relation import rounded
from skyjury.report.regress.scored import Names, Report, Scored

SCORES = {
    "rmse": ("RMSE", "{:.4g}"),
    "bias": ("Bias", "{}"),
    "relative_error_percent": ("Relative error", "{:.3g}%"),
    "log_predictive_density": ("Log density", "{:.3f}"),
    "coverage": ("90% coverage", "{:.1%}"),
}
MEANINGS = {
    "RMSE": Meaning("The root mean square of prediction - truth, in the target's units.", LOWER),
    "Bias": Meaning("The mean of prediction - truth; positive if the predictions are too high.", ZERO),
    "Relative error": Meaning("The mean size of the error, as a percentage of the truth.", LOWER),
    "Log density": Meaning(
        "The mean ln(probability density) of the truth. It scores the error bars too.", HIGHER
    ),
    "90% coverage": Meaning(
        "Truths within their 90% intervals; fewer if those are too narrow.", "90% is best"
    ),
    "Weight": Meaning("Each member is one method. This is its part in the combination, which is the model."),
}
MOST_RANKED = 300  # columns; each costs a round of predictions
SIZE = (HALF, 4.0)
WITH_LIMITS = " A limit counts by its probability, and by the mean over the values that it allows."


def opened(scored: Scored, found: PlainData, sections: list[Section], *, of_fit: bool) -> list[Section]:
    """The sections, led by the summary of the scores `found` and by the checks."""
    rows, guess = scored.rows, ""
    lead = f"For {len(rows.y):,} rows " + (
        "that were held out of the fit" if of_fit else "that the model did not see"
    )
    if applied := found.get("applied"):
        lead, found = "For the catalogue, as the weighted held-out rows predict", applied
    elif rows.side is None:
        spread = np.sqrt(
            np.average((rows.y - np.average(rows.y, weights=rows.weight)) ** 2, weights=rows.weight)
        )
        guess = f", where guessing their mean would be off by {spread:.3g}"
    text = (
        f"{lead}, the predicted {scored.label} is typically off by {found['rmse']:.3g} (RMSE){guess}. "
        f"The bias is {_bias(found)}, and the 90% intervals hold the truth for {found['coverage']:.0%}."
    )
    return with_summary(text, [checks_section([*concerns(scored)], CHECKED), *sections])


def count_limits(signs: np.ndarray | None, column: str | None) -> list[str]:
    if signs is None:
        return []
    kinds = [
        f"{count:,} {kind}"
        for kind, sign in (("upper", "<"), ("lower", ">"))
        if (count := sum(signs == sign))
    ]
    return [f"Limits on the target: {' and '.join(kinds)}, marked in {column or 'its cells'}."]


def model_report(members: Mapping[str, BaseEstimator], names: Names, *, with_line: bool) -> Report:
    """What each of our own methods chose, and the rows that any of them found to be outliers.

    `with_line`, the terminal has the linear relation's scatter already, and does without this table.
    """
    own = {name: member for name, member in members.items() if isinstance(member, BayesianRegressor)}
    rows = []
    for name, member in own.items():
        logged = [names.sources[i] for i in np.flatnonzero(member.log_features_).tolist()]
        if member.log_target_:
            logged.append(
                f"{names.label} + {offset:.3g}" if (offset := member.units_.offset) else names.label
            )
        linear = isinstance(member, LinearRelation)
        kind = {LearntNoise: "varying", RelativeNoise: "relative"}.get(type(member.profile_), "constant")
        scatter = f"{member.scatter_:.3g}{(' dex' if linear else ' in ln') * member.log_target_}, {kind}"
        rows.append(
            [
                name,
                _kept(member),
                some(logged, 6) or "none",
                scatter,
                "" if linear else f"{member.evidence_:.1f}",
            ]
        )
    meanings = {
        "Kept": Meaning("What the method retained to describe the relation."),
        "Logarithms": Meaning("The columns that it fits by their logarithm."),
        "Scatter": Meaning("The intrinsic scatter: the noise beyond any error bars."),
        "Log evidence": Meaning("What a method maximises. Rank methods by the scores, never by this."),
    }
    header = ["Member", "Kept", "Logarithms", "Scatter", "Log evidence"]
    blocks: list[Block] = [Tabulation(header, rows, meanings=meanings, brief_rows=0 if with_line else None)]
    outliers = [names.rows[row] for row in sorted({row for one in own.values() for row in one.outliers_})]
    if outliers:
        blocks.append(f"Left out of the fit as outliers: {some(outliers)}.")
    return {"outliers": outliers}, [Section("Model", blocks if rows else [])]


def validation_section(found: PlainData, scored: Scored) -> Section:
    protocol = f"{len(scored.answer.std)}x2 cross-validation: each half of the rows predicts the other"
    caption = (
        f"By {protocol if scored.rows.objects() > FEWEST_OBJECTS else 'leaving out one object'}. The model "
        "itself learns from all of them, so expect it to do somewhat better."
    )
    blocks: list[Block] = [_scores({"value": found}, caption + WITH_LIMITS * (scored.rows.side is not None))]
    if len(members := found["members"]) > 1:
        weights = [f"{own['weight']:.2f}" for own in members.values()]
        blocks.append(_table("Member", members, "", Weight=weights))
    return Section("Held-out scores", [*blocks, *_agreement(scored)])


def evaluation_section(found: PlainData, scored: Scored, of_fit: PlainData) -> Section:
    caption = WITH_LIMITS.strip() * (scored.rows.side is not None)
    columns = {"these rows": found, "as the fit expected": of_fit.get("applied", of_fit)}
    blocks: list[Block] = [_scores(columns, caption)]
    if found["outside"]:
        blocks.append(f"{found['outside']:,} rows lie outside the training data. They count in the scores.")
    return Section("Scores", [*blocks, *_agreement(scored)])


def bins_report(scored: Scored, bins: Bins | None) -> Report:
    if bins is None:
        return {}, []
    places = {label: np.flatnonzero(bins.place == k) for k, label in enumerate(bins.labels)}
    found = {
        label: {"rows": len(rows)} | scored.of(rows).scores() for label, rows in places.items() if len(rows)
    }
    elsewhere = len(bins.place) - sum(own["rows"] for own in found.values())
    caption = f"{elsewhere:,} rows lie in no bin." * bool(elsewhere)
    table = _table(bins.column, found, caption, Rows=[f"{own['rows']:,}" for own in found.values()])
    scores = {"by": bins.column, "bins": [{"bin": label} | own for label, own in found.items()]}
    return scores, [Section(f"By {bins.column}", [table if found else caption])]


def shift_section(found: PlainData, catalog: str) -> Section:
    caption = (
        f"The held-out rows, weighted to look like it. They count as {found['effective_rows']:,.0f} rows."
    )
    outside = f"{found['outside']:.0%} of it lies outside the training data, where these scores say nothing."
    table = _scores({"value": found}, caption)
    remark = Caution(outside) if found["outside"] > 0.1 else outside
    return Section(f"Expected on {catalog}", [table, remark] if found["outside"] >= 0.005 else [table])


def shape_section(jury: RegressionJury, rows: Rows, names: Names) -> Section:
    columns = len(set(names.sources))
    spreads = cache(partial(plots.relevances, jury, rows, names))
    blocks: list[Block] = []
    if any(names.sources.count(name) == 1 for name in names.sources):
        caption = "The fit and its 90% band for the true value, over the training rows."
        if columns > 1:
            caption = (
                "The fit and its 90% band along the most relevant feature, with the others as in a typical "
                "row. The training rows are moved there too."
            )
        blocks.append(Plot(lambda figure: plots.band(figure, jury, rows, names, spreads()), caption, SIZE))
    if columns > 1 or not blocks:
        caption = (
            "How far the prediction moves when a feature is shuffled. Features that act together or stand in "
            "for each other share the credit."
        )
        label = f"spread that it causes in {names.label}"
        size = (HALF, 0.9 + 0.24 * min(columns, MOST_BARS))
        blocks.append(Plot(lambda figure: plot_largest(figure.subplots(), spreads(), label), caption, size))
    return Section("What the model has learnt", blocks if columns <= MOST_RANKED else [], brief=False)


def _agreement(scored: Scored) -> list[Plot]:
    residuals = "The residuals in units of their error bars. They follow the curve if those are right."
    residuals += " A limit's is drawn from the values that it allows." * (scored.rows.side is not None)
    predictions = (
        "Predictions for rows that the model did not see. Nine in ten intervals should meet the line."
    )
    return [
        Plot(partial(plots.against_truth, scored=scored), predictions, SIZE),
        Plot(partial(plots.residuals, scored=scored), residuals, SIZE),
    ]


def _cells(scores: PlainData) -> dict[str, str]:
    """By their headers. A model of format 1 has no bias."""
    cells = {
        header: "" if scores.get(name) is None else form.format(scores[name])
        for name, (header, form) in SCORES.items()
    }
    return cells | {"Bias": cells["Bias"] and _bias(scores)}


def _bias(scores: PlainData) -> str:
    text, power = rounded(scores["bias"], scores["bias_error"])
    return f"({text})e{power}" if power else text


def _scores(columns: Mapping[str, PlainData], caption: str) -> Tabulation:
    """A column of scores for each label. A score that the first lacks is left out."""
    cells = [*map(_cells, columns.values())]
    rows = [[header, *(own[header] for own in cells)] for header, cell in cells[0].items() if cell]
    return Tabulation(["score", *columns], rows, caption, MEANINGS)


def _table(title: str, lines: Mapping[str, PlainData], caption: str, **more: list[str]) -> Tabulation:
    """A line of scores for each label, and `more` columns. A score that no line has is left out."""
    cells = [*map(_cells, lines.values())]
    columns = {header: [own[header] for own in cells] for header, _ in SCORES.values()} | more
    columns = {header: column for header, column in columns.items() if any(column)}
    rows = [[*row] for row in zip(lines, *columns.values(), strict=True)]
    return Tabulation([title, *columns], rows, caption, MEANINGS)


def _kept(member: BayesianRegressor) -> str:
    vectors = getattr(member, "relevance_vectors_", ())
    if len(vectors):
        return f"{len(vectors)} relevance vectors"
    if isinstance(member, PublishedRegressor):
        return f"{member.directions_} of a basis: {member.basis_}"
    return f"{member.directions_} directions" if hasattr(member, "directions_") else "linear terms"
