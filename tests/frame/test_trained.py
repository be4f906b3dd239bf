import numpy as np
import pyarrow as pa
import pytest

from skyjury.models.trained import TrainedRows

RNG = np.random.default_rng(0)
VALUES = {name: RNG.normal(20, 1, 500) for name in "gri"}


@pytest.mark.parametrize(
    "resave",
    [
        lambda ids: ids,
        lambda ids: ids.astype(float),
        lambda ids: [f" {id} " for id in ids],
        lambda ids: pa.chunked_array([ids[:7], ids[7:]]),
    ],
)
def test_a_rounded_row_is_known_by_its_id_however_that_is_stored(resave):
    ids = 12_345_678 + np.arange(500)
    trained = TrainedRows(pa.table({"id": ids, **VALUES})[:300], list(VALUES), "id", "y")
    rounded = pa.table({"id": resave(ids), **{name: values.round(2) for name, values in VALUES.items()}})
    assert trained.contains(rounded).tolist() == [True] * 300 + [False] * 200
    assert trained.contains(rounded[290:310]).sum() == 10 and not len(trained.contains(rounded[:0]))


def test_on_a_designed_grid_the_target_tells_rows_apart():
    x, y = np.arange(500.0) % 5, np.r_[0, RNG.normal(size=499)]
    trained = TrainedRows(pa.table({"x": x, "y": y})[:300], ["x"], None, "y")
    resaved = pa.table({"x": x, "y": [float(f"{value:.6g}") for value in y]})
    assert trained.contains(resaved).tolist() == [True] * 300 + [False] * 200
