"""Of a large catalogue only the labelled rows and a sample of the others are read, and no result changes."""

import numpy as np
import pyarrow as pa
import pytest

from skyjury import Classifier, InputError, PhotoZ, Regressor
from skyjury.io import labels as joining
from skyjury.io.writers import write_table
from skyjury.models import needed_rows
from skyjury.models.photoz.rows import with_redshifts

ROWS, SAMPLE = 6000, 200
RNG = np.random.default_rng(0)
A, RA, DEC = RNG.uniform(1, 60, (3, ROWS))
Y = A / 30 + RNG.normal(0, 0.01, ROWS)
KNOWN = np.sort(RNG.choice(np.arange(ROWS // 2, ROWS), 60, replace=False))  # none among the first rows
PLACES = np.arange(ROWS)
LABELLED = np.isin(PLACES, KNOWN)
SURVEY = pa.table({"id": PLACES, "a": A, "ra": RA, "dec": DEC})
BRICKS = pa.table({"BRICKID": PLACES // 20, "OBJID": PLACES % 20, "a": A})


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(needed_rows, "FEWEST_SAMPLED", SAMPLE)
    monkeypatch.setattr(needed_rows, "MOST_SAMPLED", SAMPLE)
    monkeypatch.setattr(joining, "_BATCH_ROWS", 500)


def read(model, table, labels=None):
    return model._training_rows(table, None, labels, 1.0, model.target)


@pytest.mark.parametrize(
    ("table", "keys", "group"),
    [
        (SURVEY, ["id"], None),
        (SURVEY, ["ra", "dec"], None),
        (BRICKS, ["BRICKID", "OBJID"], None),
        (SURVEY.set_column(0, "id", [PLACES % 20]), ["id", "ra", "dec"], None),
        (SURVEY.set_column(0, "id", [PLACES // 4]), ["id"], "id"),
    ],
)
def test_labels_reach_the_same_rows_as_in_the_whole_table(table, keys, group):
    labels = table.select(keys).append_column("y", [Y]).take(KNOWN)
    rows = read(Regressor(group=group), table, labels)
    whole = joining.join_labels(table, labels, id=rows.id, group=group)
    expected = whole.table.drop_null()
    assert rows.table.drop_null() == expected and rows.notes == [whole.note]
    assert len(expected) + SAMPLE <= len(rows) < ROWS / 6
    rows = rows.drop(rows.table["y"].is_null().to_numpy(), "lack it")
    assert rows.dropped == {"lack it": ROWS - len(expected)}


def test_a_repeated_id_is_still_refused_and_a_second_key_that_never_agrees_is_ignored():
    with pytest.raises(InputError, match="in several rows"):
        read(Regressor(), BRICKS, pa.table({"OBJID": [3], "y": [1.0]}))
    labels = pa.table({"OBJID": [3, 4], "BRICKID": [-1, -1], "y": [1.0, 2.0]})
    assert len(read(Regressor(group="OBJID", id="OBJID"), BRICKS, labels).table.drop_null()) == ROWS / 10


@pytest.mark.parametrize(("marker", "suffix"), [(np.nan, "parquet"), (-99, "csv"), (-1, "fits"), (0, "csv")])
def test_a_mostly_missing_target_gives_the_model_of_its_labelled_rows(marker, suffix, tmp_path):
    table = SURVEY.append_column("y", [np.where(LABELLED, Y, marker)])
    write_table(path := tmp_path / f"survey.{suffix}", table)
    model = Regressor(members=["linear"], missing={"y": 0} if marker == 0 else None)
    assert len(read(model, path)) == len(KNOWN) + SAMPLE
    if marker == -1:
        whole = Regressor(members=["linear"]).fit(table.take(KNOWN))
        assert model.fit(path).scores_ == whole.scores_
        assert f"Dropped: {ROWS - len(KNOWN):,} rows that have no value" in str(model.summary_)
        new = table.set_column(1, "a", [A + 0.01]).set_column(0, "id", [PLACES + ROWS])
        assert model.evaluate(new).scores["dropped"] == {"have no value of y": ROWS - len(KNOWN)}


def test_unlabelled_galaxies_are_a_fair_seeded_sample():
    table = SURVEY.append_column("z_spec", [np.where(LABELLED, Y, np.where(PLACES % 4, -1, 0))])
    rows, z, unlabelled = with_redshifts(read(PhotoZ(), table), {})
    np.testing.assert_array_equal(z, Y[KNOWN])
    assert sum(rows.dropped.values()) == ROWS - len(KNOWN) and abs(len(unlabelled) - SAMPLE) < 3
    assert np.mean(unlabelled["z_spec"].to_numpy() == 0) == pytest.approx(0.25, abs=0.01)
    assert np.mean(unlabelled["id"].to_numpy()) == pytest.approx(ROWS / 2, rel=0.1)
    assert read(PhotoZ(), table).table == read(PhotoZ(), table).table != read(PhotoZ(seed=1), table).table


def test_a_common_class_is_read_whole_unless_it_is_not_asked_for():
    table = SURVEY.append_column("kind", [np.where(LABELLED, "qso", np.where(PLACES % 4, "unk", "star"))])
    stars = np.count_nonzero(table["kind"].to_numpy() == "star")
    assert len(read(Classifier(target="kind"), table)) == ROWS
    assert len(read(Classifier(target="kind", classes="qso,star"), table)) == len(KNOWN) + stars + SAMPLE


def test_errors_count_rows_as_the_file_does():
    table = SURVEY.append_column("y", pa.array(Y, mask=~LABELLED))
    with pytest.raises(InputError, match=f"in row {KNOWN[5] + 1}\\."):
        read(
            Regressor(target="y", weight="w"), table.append_column("w", [np.where(KNOWN[5] == PLACES, -1, 1)])
        )
    cells = np.where(KNOWN[5] == PLACES, "0,5?", Y.astype(str))
    with pytest.raises(InputError, match=f"row {KNOWN[5] + 1} has"):
        read(Regressor(target="y"), SURVEY.append_column("y", pa.array(cells, mask=~LABELLED)))
