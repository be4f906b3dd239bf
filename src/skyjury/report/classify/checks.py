"""Plain sentences on what looks wrong with a classifier's answers.

Each is both large enough to matter and more than three standard errors from what it should be.
"""

from collections.abc import Iterator

import numpy as np

from skyjury.classification.metrics import calibration_by_chance
from skyjury.learning.averages import effective_rows, mean_and_error
from skyjury.report.classify.scores import Report, Scored
from skyjury.report.features_used import some
from skyjury.report.opening import checks_section, in_prose


def section(concerns: list[str], *, compared: bool) -> Report:
    """`compared` says whether any rows but the training rows were looked at."""
    checked = ["calibration", "the fraction of each class", "skill beyond guessing"]
    found = checks_section(
        concerns, in_prose(checked + ["whether rows lie outside the training data"] * compared)
    )
    if not compared:
        found.blocks.append("The scores hold for objects like the labelled ones; see --apply-to.")
    return {"checks": concerns}, [found]


def of_scores(scored: Scored) -> Iterator[str]:
    y, p, weight = scored.y, scored.p, scored.weight
    if (rows := effective_rows(weight)) < 200:
        yield f"These scores rest on about {rows:.0f} rows, so they are rough and faults may not show."
    if scored.unreachable > 0.05:
        yield (
            f"No labelled rows stand for {scored.unreachable:.0%} of the catalogue. The scores take the "
            "model's word for that part, and their errors are widened. Label some objects like it."
        )
    guess = scored.guessing["log_loss"]
    if guess and scored.overall["log_loss"] >= 0.98 * guess:
        yield f"This is no better than guessing from the class priors, whose log loss is {guess:.3f}."
    if rows >= 30:
        yield from _of_calibration(scored)
    wrong = []
    for c, name in enumerate(scored.names):
        (excess, error), true = (
            mean_and_error(p[:, c] - (y == c), weight, scored.groups),
            np.average(y == c, weights=weight),
        )
        if abs(excess) > max(0.03, 3 * error) and rows >= 30:
            wrong.append(f"{name} {true + excess:.1%} for {true:.1%}")
    if wrong:
        yield f"The probabilities add up to the wrong class fractions: {some(wrong, 5)}. Try --shares."


def _of_calibration(scored: Scored) -> Iterator[str]:
    y, p, weight, accuracy = scored.y, scored.p, scored.weight, scored.overall["accuracy"]
    excess, error = mean_and_error(p.max(axis=1) - (scored.likeliest == y), weight, scored.groups)
    # Of a very sure model, twice the mistakes that it claims are too many, however few they are.
    least = min(0.02, max(1 - accuracy - excess, 0.001)) if excess > 0 else 0.02
    off, (chance, scatter) = (
        scored.overall["calibration_error"],
        calibration_by_chance(y, p, weight, scored.groups),
    )
    if abs(excess) > max(least, 3 * error):
        yield (
            f"The probabilities are too {'sure' if excess > 0 else 'unsure'}: the likeliest class gets "
            f"{accuracy + excess:.1%} on average, and is right for {accuracy:.1%}."
        )
    elif off - chance > max(0.01, 3.5 * scatter):  # a little more than three, since its scatter is skewed
        yield (
            f"The probabilities are poorly calibrated: they are off by {off:.1%} at a given level of "
            f"confidence, where chance explains {chance:.1%}."
        )


def of_range(outside: float, name: str) -> Iterator[str]:
    if outside > 0.05:
        yield f"{outside:.0%} of {name} lie outside the training data, and are flagged."


def of_confidence(scored: Scored, unlabelled: np.ndarray) -> Iterator[str]:
    """Whether the rows without a label, whose probabilities are given, are harder than the scored ones."""
    (ours, our_error), (theirs, error) = (
        mean_and_error(scored.p.max(axis=1), scored.weight),
        mean_and_error(unlabelled.max(axis=1)),
    )
    if ours - theirs > max(0.02, 3 * np.hypot(our_error, error)):
        yield (
            f"The unlabelled rows are harder than the scored ones: the model expects to be right for "
            f"{theirs:.0%} of them, not {ours:.0%}. --apply-to gives their own scores and thresholds."
        )


def other_priors(name: str, classes: list[str], found: np.ndarray) -> str:
    priors = some((f"{label} {prior:.0%}" for label, prior in zip(classes, found, strict=True)), 8)
    return (
        f"The class priors of {name} seem not to be those of training, but {priors}. Use --shares estimate."
    )
