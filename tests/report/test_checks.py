"""A fault draws a word, and a sound model draws none."""

import numpy as np
import pyarrow as pa
import pytest

from skyjury import Regressor
from skyjury.classification.metrics import calibration_by_chance, calibration_error
from skyjury.report.classify.checks import of_scores
from skyjury.report.classify.scores import Scored
from skyjury.report.document import Caution
from skyjury.simulate.relations import black_holes


def classified(right=lambda top: top, *, rows=6000, seed=0, doubt=(0.7, 3.0), copies=1):
    """Two classes, of which the likelier is the true one with the chance `right(its probability)`."""
    rng = np.random.default_rng(seed)
    top, likeliest = 1 - rng.beta(*doubt, rows) / 2, rng.integers(0, 2, rows)
    y = np.where(rng.random(rows) < right(top), likeliest, 1 - likeliest)
    p = np.where(likeliest[:, None] == [0, 1], top[:, None], 1 - top[:, None])
    groups = np.arange(rows).repeat(copies)
    return Scored(["a", "b"], y[groups], p[groups], np.ones(len(groups)), groups)


@pytest.mark.parametrize(("rows", "copies"), [(300, 1), (300, 5), (6000, 1)])
def test_right_probabilities_seldom_draw_a_word(rows, copies):
    found = [[*of_scores(classified(rows=rows, seed=seed, copies=copies))] for seed in range(40)]
    assert sum(map(bool, found)) <= 1


def test_the_calibration_error_of_chance_is_that_of_repeated_draws():
    draws = [classified(rows=2000, seed=seed) for seed in range(100)]
    errors = [calibration_error(one.y, one.p, one.weight) for one in draws]
    chance, scatter = calibration_by_chance(draws[0].y, draws[0].p, draws[0].weight)
    assert chance == pytest.approx(np.mean(errors), rel=0.1)
    assert scatter == pytest.approx(np.std(errors), rel=0.25)


@pytest.mark.parametrize(
    ("right", "word"),
    [
        (lambda top: top - 0.035, "too sure"),
        (lambda top: top + np.where(top < 0.85, 0.085, -0.03), "poorly calibrated"),  # right on average
    ],
)
def test_a_fourfold_calibration_error_draws_a_word(right, word):
    sound = np.mean([classified(seed=seed).overall["calibration_error"] for seed in range(10)])
    faulty = classified(right)
    assert 3.5 < faulty.overall["calibration_error"] / sound < 5.5
    assert word in " ".join(of_scores(faulty))


def test_four_times_the_claimed_mistakes_draw_a_word_though_they_are_few():
    scored = classified(lambda top: 1 - 4 * (1 - top), doubt=(1, 120))
    assert scored.overall["calibration_error"] < 0.02 and "too sure" in " ".join(of_scores(scored))


@pytest.fixture(scope="module")
def masses():
    return Regressor(target="log_mass", log10="sigma", members="linear").fit(black_holes(200))


def cautions(document):
    blocks = [block for section in document.sections for block in section.blocks]
    return " ".join(block.text for block in blocks if isinstance(block, Caution))


def evaluated(model, change, rows):
    """On new rows, whose residuals from the predictions are changed."""
    table = black_holes(rows, seed=1, first_id=1000)
    predicted = model.predict(table)["prediction"].to_numpy()
    truth = predicted + change(table["log_mass"].to_numpy() - predicted)
    return model.evaluate(table.set_column(2, "log_mass", pa.array(truth)))


def test_a_large_bias_in_few_rows_draws_a_doubt(masses):
    evaluation = evaluated(masses, lambda residual: residual - residual.mean() - 0.25, 16)
    assert "may be biased: too high by 0.25" in cautions(evaluation)


@pytest.mark.parametrize("rows", [50, 500])
def test_a_sound_regression_draws_no_word(masses, rows):
    for document in (masses.report(), evaluated(masses, lambda residual: residual, rows)):
        assert not cautions(document) and document.sections[0].blocks[0].endswith("found nothing wrong.")


@pytest.mark.parametrize("rows", [50, 500])
@pytest.mark.parametrize(
    ("change", "word"),
    [
        (lambda residual: residual - 0.25, "biased: too high by 0."),
        (lambda residual: residual * 4, "intervals hold only"),
        (lambda residual: residual / 4, "intervals are too wide"),
    ],
)
def test_a_quarter_dex_of_bias_and_fourfold_error_bars_draw_a_word(masses, change, word, rows):
    evaluation = evaluated(masses, change, rows)
    assert word in cautions(evaluation) and "your attention, under Checks" in evaluation.sections[0].blocks[0]
