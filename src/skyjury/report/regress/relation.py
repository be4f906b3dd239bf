"""The linear relation, as a paper reports it."""

import re
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator

from skyjury.io.strict_json import PlainData
from skyjury.regression.base import BayesianRegressor
from skyjury.regression.linear import LinearRelation
from skyjury.regression.linearity import Linearity
from skyjury.report.document import Block, Caution, Section, Tabulation
from skyjury.report.features_used import some
from skyjury.report.plot import Plot
from skyjury.report.regress import plots
from skyjury.report.regress.scored import Names, Report

DETECTED = 3  # errors; a scatter of zero is found at about two
NOISY = (
    0.3  # of a feature's spread; larger errors bend the mean at given measured values, unless it is normal
)


def relation_report(found: Linearity | None, names: Names, relative: bool, rival: BaseEstimator) -> Report:
    """`rival` is the flexible model, whose logarithms may explain why it predicts better."""
    if found is None:
        return {}, []
    line, held_out = found.line, found.rows.score(found.held_out, relative)
    outliers = [names.rows[row] for row in found.numbers[line.outliers_]]
    logged = [name for name, log in zip(names.numbers, line.log_features_, strict=True) if log]
    scores: PlainData = {
        "slopes": dict(zip(names.numbers, line.slopes_.tolist(), strict=True)),
        "slope_errors": dict(zip(names.numbers, line.slope_errors_.tolist(), strict=True)),
        "intercept": line.intercept_,
        "intercept_error": line.intercept_error_,
        "pivots": dict(zip(names.numbers, line.pivots_.tolist(), strict=True)),
        "scatter": line.scatter_,
        "scatter_error": line.scatter_error_,
        "scatter_interval": line.scatter_interval_.tolist(),
        "scatter_limit": line.scatter_limit_,
        "covariance": line.covariance_.tolist(),
        "log10": logged + [names.target] * line.log_target_,
        "rows": len(found.numbers),
        "outliers": outliers,
        "latex": equation(line, names, latex=True),
        "held_out": held_out,
        "flexible_gain": found.mean_gain and found.mean_gain.value,
        "flexible_gain_error": found.mean_gain and found.mean_gain.error,
        "curved": found.curved,
    }
    blocks: list[Block] = [
        equation(line, names, latex=False),
        _parameters(line, names),
        f"LaTeX: {scores['latex']}",
    ]
    if left_out := len(names.rows) - len(found.numbers):
        blocks.append(f"It leaves out {left_out:,} rows that lack a feature.")
    if outliers:
        pairs = (
            f"{name} ({chance:.0%})"
            for name, chance in zip(outliers, line.outlier_probabilities_, strict=True)
        )
        blocks.append(f"Outliers, which do not pull it, with their probabilities: {some(pairs)}.")
    if line.scatter_ < DETECTED * line.scatter_error_ and (found.rows.errors is not None or line.population_):
        limit = f"Its 95% upper limit is {line.scatter_limit_:.2g}."
        blocks.append(Caution(f"The errors could explain all of the scatter. {limit}"))
    blocks += _verdict(found, names, rival)
    caption = (
        "The relation over the training rows. Its scatter is intrinsic, so noisy points fall outside it."
    )
    if len(found.numbers) > plots.MOST_POINTS:
        caption += f" At most {plots.MOST_POINTS} rows are shown."
    plot = Plot(partial(plots.relation, found=found, names=names), caption, (5.8, 4.8))
    return {"relation": scores}, [Section("Linear relation", [*blocks, plot])]


def equation(line: LinearRelation, names: Names, *, latex: bool) -> str:
    """One sentence with every parameter and its error."""

    def symbol(name: str, logarithm: bool) -> str:
        if not latex:
            return "log10 " * logarithm + name
        escaped = re.sub(r"([_%&#${} ])", r"\\\1", re.sub(r"[\\^~]", " ", name))
        return r"\log_{10} " * logarithm + rf"\mathrm{{{escaped}}}"

    def number(value: float, error: float) -> str:
        text, power = rounded(value, error, r"\pm" if latex else "±")
        return f"({text})" + (rf" \times 10^{{{power}}}" if latex else f"e{power}") * bool(power)

    text = f"{symbol(names.target, line.log_target_)} = {number(line.intercept_, line.intercept_error_)}"
    for k, name in enumerate(names.numbers):
        slope, pivot, term = line.slopes_[k], line.pivots_[k], symbol(name, bool(line.log_features_[k]))
        place = f"{abs(pivot):.12g}"
        place = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", place) if latex else place
        term = f"({term} {'-' if pivot > 0 else '+'} {place})" if pivot else term
        space = r"\," if latex else " "
        text += f" {'-' if slope < 0 else '+'} {number(abs(slope), line.slope_errors_[k])}{space}{term}"
    mark, scatter = "$" * latex, re.sub(r"^\((.*)\)$", r"\1", number(line.scatter_, line.scatter_error_))
    return f"{mark}{text}{mark}, with an intrinsic scatter of {mark}{scatter}{mark}"


def rounded(value: float, error: float, sign: str = "±") -> tuple[str, int]:
    """A value and its error to two digits of the latter, and the power of ten that was taken out of them."""
    power = int(np.floor(np.log10(max(abs(value), error, 1e-300))))
    power *= not -4 < power < 5
    digits = int(np.clip(1 - np.floor(np.log10(max(error, 1e-300))) + power, 0, 10))
    return f"{value / 10.0**power:.{digits}f} {sign} {error / 10.0**power:.{digits}f}", power


def _parameters(line: LinearRelation, names: Names) -> Tabulation:
    labels = [*(f"slope of {name}" for name in names.numbers), "intercept", "scatter"]
    values, errors = [*line.slopes_, line.intercept_, line.scatter_], np.sqrt(line.covariance_.diagonal())
    correlation = line.covariance_ / errors / errors[:, None]
    rows = [
        [
            f"{k + 1}. {label}",
            f"{values[k]:.5g}",
            f"{errors[k]:.2g}",
            *(f"{one:+.2f}" for one in correlation[k, :k]),
        ]
        for k, label in enumerate(labels)
    ]
    header = ["Parameter", "Value", "Error", *(f"r with {k}." for k in range(1, len(labels)))]
    caption = (
        "Posterior medians with 68% errors. The covariance of two is their errors times their correlation r."
    )
    return Tabulation(header, [row + [""] * (len(header) - len(row)) for row in rows], caption, brief_rows=0)


def _verdict(found: Linearity, names: Names, rival: BaseEstimator) -> list[Block]:
    """Whether the flexible model predicts held-out rows better."""
    if found.mean_gain is None or found.whole_gain is None:
        return []
    gain, whole = (
        "it gains {:+.3f} ± {:.3f} in log density a row".format(*one)
        for one in (found.mean_gain, found.whole_gain)
    )
    categories = some(dict.fromkeys(names.sources[len(names.numbers) :]))
    hint = _logarithms_hint(found.line, names, rival)
    if found.curved:
        text = f"The flexible model predicts better ({gain}), so the relation is curved"
        text += f", or depends on {categories}" * bool(categories)
        if found.line.population_ and found.line.population_.typical.max() > NOISY**2:
            text += ", or features with such large errors are far from normally distributed"
        return [Caution(f"{text}.{hint}")]
    if found.whole_gain.exceeds(2):
        text = f"The flexible model's means are not clearly better, but its error bars are ({whole})"
        return [Caution(f"{text}, so the scatter is not constant or not normal.{hint}")]
    how = "not clearly better" if found.mean_gain.exceeds(0) else "no better"
    without = f" The line does not use {categories}." * bool(categories)
    hint *= getattr(rival, "log_target_", False) or found.mean_gain.exceeds(0)
    return [
        f"No sign that the relation is curved: the flexible model predicts {how} ({gain}).{without}{hint}"
    ]


def _logarithms_hint(line: LinearRelation, names: Names, rival: BaseEstimator) -> str:
    if not isinstance(rival, BayesianRegressor):
        return ""
    ours, theirs = ([*one.log_features_[: len(names.numbers)], one.log_target_] for one in (line, rival))
    logged = ",".join(name for name, log in zip([*names.numbers, names.target], theirs, strict=True) if log)
    return f" It took logarithms: for a line in those, give --log10 {logged}." * bool(
        logged and ours != theirs
    )
