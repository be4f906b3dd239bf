"""What guides a hunt: what remains, the unusual, and why a candidate ranks high."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import clone

from skyjury import InputError, Search
from skyjury.ranking import unusual
from skyjury.ranking.metrics import average_precision
from skyjury.ranking.remaining import estimate_remaining

QUICK = {"members": ["kernel"]}


def test_the_interval_holds_what_remains_of_lists_with_known_truth():
    rng, held, factors = np.random.default_rng(0), [], []
    for _ in range(25):
        wanted = rng.random(3000) < rng.uniform(0.3, 1) * np.exp(-np.arange(3000) / 10 ** rng.uniform(1.3, 3))
        ranks, unjudged = np.arange(3000.0), wanted[60:].sum()
        places = (ranks - 59).clip(1)
        first = places[rng.choice(np.flatnonzero(wanted), 5)]
        order = 1 + ranks[:60] / 100  # the judged rows keep their order, above the rest
        found = estimate_remaining(2940, first + 0.3, order[wanted[:60]], order[~wanted[:60]])
        held.append(found.low <= unjudged <= found.high)
        factors.append((found.number + 5) / (unjudged + 5))
    assert np.mean(held) >= 0.75 and 0.5 < np.median(factors) < 2


def test_a_hunt_ends_when_all_are_found(survey, archive):
    dz = np.flatnonzero(survey["kind"] == "DZ")
    search = Search()
    rows = search.rank(archive, dz[:5], top=50)["row"]
    assert search.remaining_.low <= 15 <= search.remaining_.high and search.remaining_.in_next > 3
    answers = pa.table({"row": rows, "answer": np.where(np.isin(rows, dz), "yes", "no")})
    search.rank(archive, dz[:5], answers=answers)
    assert search.remaining_.low <= len({*dz[5:]} - {*rows}) <= search.remaining_.high < 12
    search.rank(archive, dz, reject=rows[~np.isin(rows, dz)])
    assert search.remaining_.number <= 3 and "With --answers" in str(search.summary_)


def test_examples_that_share_nothing_are_told_above_the_plot():
    table = pa.table(dict(zip("abcd", np.random.default_rng(1).normal(size=(4, 400)), strict=True)))
    search = Search(**QUICK)
    search.rank(table, range(12))
    page = search.review().html()
    assert page.index("little better than chance") < page.index('id="stage"')


def test_odd_spectra_come_before_junk_cosmic_rays_and_dead_arms(tmp_path):
    from skyjury.simulate.spectra import spectra

    mock = spectra(1000, seed=4, pixels=400, fractions={"CV": 0.01, "carbon": 0.01, "junk": 0.1})
    np.savez(tmp_path / "mock.npz", **mock)
    kinds = Search().rank(tmp_path / "mock.npz", unusual=True, keep="kind")["kind"]
    assert average_precision(np.isin(kinds, ["CV", "carbon"])) > 0.3 and "junk" not in kinds[:30]


@pytest.mark.parametrize("reference", [4000, 1000])
def test_answers_steer_the_unusual(monkeypatch, reference):
    monkeypatch.setattr(unusual, "REFERENCE", reference)
    monkeypatch.setattr(unusual, "SHORTLIST", 100)
    X = np.random.default_rng(0).normal(size=(4, 1500))
    X[0, :8] += 30
    X[1, 8:16] += 14
    table, search = pa.table(dict(zip("abcd", X, strict=True))), Search(**QUICK)
    assert sorted(search.rank(table, unusual=True, top=16)["row"].to_pylist()) == list(range(16))
    answers = pa.table({"row": [0, 1, 8], "answer": ["no", "no", "Yes"]})
    assert sorted(search.rank(table, unusual=True, answers=answers, top=7)["row"].to_pylist()) == [
        *range(9, 16)
    ]
    assert "--unusual" in search.review().command and search.remaining_ is None


def test_the_reasons_are_what_the_examples_have_in_common(survey, archive):
    search = Search(**QUICK)
    search.rank(archive, np.flatnonzero(survey["kind"] == "DZ")[:5], top=5)
    curves = search.review().curves
    dips = [[curves.axis[r.start + 1] for r in own if r.text.startswith("dip")] for own in curves.reasons]
    assert sum(any(3880 < start < 3975 for start in own) for own in dips) >= 4  # Ca II H and K

    X = np.random.default_rng(0).normal(size=(30, 500))
    X[7, :20] -= 6
    search.rank(pa.table({f"x{i}": 59000 + column for i, column in enumerate(X)}), range(5), top=5)
    curves = search.review().curves
    assert {reasons[0].text for reasons in curves.reasons} == {"low x7"}
    assert float(curves.values[0][7]) == pytest.approx(59000 + X[7, 0], abs=0.006)


@pytest.mark.parametrize(
    ("option", "word", "message"),
    [
        ("examples", "no", "Give it as --answers"),
        ("answers", "maybe", "'maybe'"),
        ("answers", "no", "no examples"),
    ],
)
def test_mistakes_with_answers_are_named(archive, option, word, message):
    with pytest.raises(InputError, match=message):
        Search(**QUICK).rank(archive, **{option: pa.table({"row": [1], "answer": [word]})})


def test_a_search_clones_and_its_command_repeats_its_options(archive):
    search = Search(wavelengths=(3900, 5500), indices={"k": "3905:3920,3922:3947,4000:4020"}, **QUICK)
    assert clone(search).get_params() == search.get_params() and repr(Search(seed=1)) == "Search(seed=1)"
    search.rank(archive, [1, 2], where="snr > 3")
    options = (
        "--where 'snr > 3' --members kernel --wavelengths 3900:5500 --index k=3905:3920,3922:3947,4000:4020"
    )
    assert f"{archive} {options} -o round2.csv" in search.review().command


def test_a_catalogue_and_its_examples_are_read_under_other_names():
    table = pa.table({"a": np.arange(50) / 7, "b": np.arange(50) % 7 / 3})
    found = Search(features="x", **QUICK).rank(table, table[49:], rename={"x": "a"}, top=3)
    assert sorted(found["row"].to_pylist()) == [46, 47, 48]
