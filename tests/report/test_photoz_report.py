from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

from skyjury.density.metrics import RowScores
from skyjury.density.scored import Scored
from skyjury.models.judge.scores import differences
from skyjury.report.bars import importance_section
from skyjury.report.document import Document
from skyjury.report.photoz.checks import concerns
from skyjury.report.photoz.comparison import checks_of, ranking
from skyjury.report.photoz.paper import PaperResults, paper_sections
from skyjury.report.photoz.plots import plot_against_truth, plot_coverage, plot_nz, plot_trends
from skyjury.report.photoz.scores import member_section
from skyjury.report.photoz.sections import accuracy_sections

GRID = np.linspace(0, 2, 301, dtype=np.float32)


def gaussians(n=4000, width=lambda magnitude: 1.0, shift=0.0):
    """Densities that are right, unless they are widened or shifted."""
    rng = np.random.default_rng(0)
    centre, magnitude = rng.uniform(0.3, 1.6, n), rng.uniform(20, 24, n)
    z = centre + 0.05 * rng.normal(size=n)
    density = norm((centre + shift)[:, None], (0.05 * width(magnitude) * np.ones(n))[:, None])
    densities = density.pdf(GRID).astype(np.float32)
    rows = RowScores.of(densities, GRID, z)
    answers = {"z_phot": centre + shift, "z_mean": centre + shift, "odds": rng.random(n)}
    members = {"<script>alert(1)</script>": rows.cde_loss + 1, "gpz": rows.cde_loss + 2}
    sample = np.arange(0, n, 2)
    return Scored(
        GRID, z, np.ones(n), None, answers, rows, members, sample, densities[sample], "i", magnitude
    )


def test_right_densities_raise_no_concern():
    assert concerns(gaussians(), gaussians().scores()) == []


@pytest.mark.parametrize(
    ("scored", "expected"),
    [
        (gaussians(width=lambda m: 0.7), "The densities are too narrow: their 68% intervals hold 5"),
        (gaussians(width=lambda m: 0.4), "next to nothing"),
        (
            gaussians(width=lambda m: np.where(m > 23, 1.25, 0.97)),
            "At i from 23.0 to 24.0, the densities are too wide",
        ),
        (gaussians(shift=0.02), "z_phot is too high by 0.01"),
        (gaussians(shift=-0.02), "the mean of n(z) is too low"),
        (gaussians(50), "about 50 rows"),
        (replace(gaussians(), outside=np.arange(4000) < 1000), "25% of the rows lie outside"),
    ],
)
def test_what_is_wrong_is_said(scored, expected):
    assert expected in " ".join(concerns(scored, scored.scores()))


def test_the_bias_of_nz_is_the_shift_over_one_plus_z():
    scored = gaussians(shift=0.02)
    assert [one["rows"] for one in scored.nz_scores()] == [800] * 5
    for rows, one in zip(scored.nz_bins(), scored.nz_scores(), strict=True):
        assert one["bias"] == pytest.approx(0.02 / (1 + scored.z[rows].mean()), abs=3 * one["bias_error"])


def test_plots_draw_the_true_values():
    scored = gaussians(width=lambda m: 0.5)
    line = plot_coverage(Figure().subplots(), scored.rows.pit).lines[-1]
    assert np.interp(68, *line.get_data()) == pytest.approx(100 * (2 * norm.cdf(0.4972) - 1) - 68, abs=2)
    axes = plot_trends(Figure().subplots(3), scored.z_phot, scored.z_phot, scored.z)
    centres, nmad = axes[1].containers[0].lines[0].get_data()
    assert np.array(nmad, float) == pytest.approx(0.05 / (1 + np.array(centres, float)), rel=0.25)


def whole_report(scored):
    estimates = {"a": scored.z_phot + 0.1, "b": scored.z_phot}
    shares = {"a": 0.0, "b": 1.0}
    paper = PaperResults(estimates, {"lasso": scored.z_phot}, shares, shares, {"a": -scored.z}, shares)
    sections = [
        *accuracy_sections(scored, scored.scores()),
        member_section(scored, dict.fromkeys(scored.member_losses, 0.5)),
        importance_section(lambda: {"$x_1$": 0.1, "g - r": 2.0}, 2, "rise", "Shuffled."),
        *paper_sections(paper, scored),
    ]
    return Document("Report", sections)


def test_one_row_without_a_magnitude_still_makes_a_page():
    assert whole_report(replace(gaussians(1), magnitude=np.array([np.nan]))).html().count("<img") == 13


def test_several_biased_bins_make_one_sentence():
    scored = gaussians(shift=0.02)
    (found,) = [text for text in concerns(scored, scored.scores()) if "n(z)" in text]
    assert found.startswith("For z_phot from 0.32") and found.endswith("in 4 other bins too.")


def test_a_comparison_checks_each_code_and_says_which_is_better():
    scored = {"right": gaussians(), "narrow": gaussians(width=lambda m: 0.6)}
    scores = {name: one.scores() for name, one in scored.items()}
    cautions = checks_of(scored, scores).blocks[:-1]
    assert cautions and all(caution.text.startswith("narrow: ") for caution in cautions)
    apart = {"narrow": differences(scored["narrow"], scores["narrow"], scored["right"], scores["right"])}
    assert ranking(scores, apart) == "By the CDE loss, right does better than narrow."


def test_counts_have_a_colour_bar_and_lines_a_legend():
    scored = gaussians()
    axes = plot_against_truth(Figure().subplots(), scored.z_phot, scored.z, 7 * scored.weight)
    assert axes.images[0].colorbar and axes.images[0].get_array().sum() == 4000 and axes.get_legend()
    few, many = (plot_nz(Figure().subplots(), GRID, scored.densities[:n], labels=["a"] * n) for n in (3, 12))
    assert len(few.get_legend().texts) == 3 and many.child_axes and not many.get_legend()


def test_the_page_in_a_browser(opened):
    page = opened(whole_report(replace(gaussians(), weight=np.linspace(1, 2, 4000))))
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 300)") == [True] * 16
    text = page.inner_text("body")
    assert "<script>alert(1)</script>" in text and all(f"Table {n}." in text for n in range(1, 6))
    page.get_by_role("link", name="Calibration").click()
    assert abs(page.get_by_role("heading", name="Calibration").bounding_box()["y"]) < 5

    trends = page.get_by_alt_text("The bias, the scatter").all()
    assert len(trends) == 3 and len({panel.bounding_box()["y"] for panel in trends}) == 1
    page.set_viewport_size({"width": 380, "height": 800})
    assert len({panel.bounding_box()["x"] for panel in trends}) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert page.evaluate("[...document.images].every(image => image.width > 300)")
