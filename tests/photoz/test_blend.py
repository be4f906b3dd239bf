import numpy as np
import pytest
from scipy import stats

from skyjury.density.base import as_given
from skyjury.density.blend import Blend, Extrapolation, Term
from skyjury.density.grid import integrate, make_grid

GRID = make_grid(3, 601)
BEYOND = (GRID > 2).astype("f4")


class Peaks:
    """The same sum of Gaussians for every row."""

    def __init__(self, *centres):
        self.density = stats.norm.pdf(GRID, np.array(centres)[:, None], 0.05).mean(axis=0).astype("f4")

    def term(self, X, grid):
        return Term(as_given, (), np.tile(self.density, (len(X), 1)))


def fainter(member, extrapolator, pooled=1.0, spare=(), weight=1.0, least=0.0):
    X, one = np.zeros((1, 1), "f4"), np.ones(1)
    beyond = Extrapolation(
        [extrapolator.term(X, GRID)], spare, GRID, weight * one, pooled * one, least, BEYOND, 0.3, 1
    )
    return Blend([member], GRID).answer(X, pdf=True, extrapolation=beyond)["pdf"][0]


def probability(density, centre):
    return integrate(density * (np.abs(GRID - centre) < 0.25), GRID)


def test_members_choose_between_labelled_redshifts_and_leave_the_distant_ones_alone():
    density = fainter(Peaks(0.5), Peaks(0.5, 1.2, 2.5))
    assert probability(density, 0.5) > 1.5 * probability(density, 1.2)
    assert probability(density, 2.5) == pytest.approx(1 / 3, abs=1e-3)


def test_members_cannot_add_a_redshift_that_the_extrapolator_rules_out():
    assert fainter(Peaks(1.5), Peaks(0.5, 2.5)) == pytest.approx(Peaks(0.5, 2.5).density, abs=1e-2)


def test_members_have_no_say_for_a_noisier_row_and_a_spare_one_has_as_much_as_any():
    both = Peaks(0.5, 1.2)
    assert fainter(Peaks(0.5), both, pooled=0) == pytest.approx(both.density, abs=1e-4)
    assert fainter(Peaks(0.5), both, spare=[Peaks(1.2)]) == pytest.approx(both.density, abs=1e-4)


def test_among_labelled_rows_only_a_weight_above_a_half_is_pooled():
    member, other = Peaks(0.5), Peaks(0.5, 1.2)
    half, whole = (fainter(member, other, weight=0, least=least) for least in (0.5, 1))
    assert half == pytest.approx((member.density + other.density) / 2, abs=1e-4)
    assert whole == pytest.approx(fainter(member, other, pooled=0.5), abs=1e-4)
