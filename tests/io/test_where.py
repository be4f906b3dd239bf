import numpy as np
import pyarrow as pa
import pytest

from skyjury.errors import InputError
from skyjury.io.arrow import from_numpy
from skyjury.io.catalog import open_catalog

TABLE = pa.table(
    {
        "row": [0, 1, 2, 3],
        "id": [2**62 + 1, 2**62 + 2, None, 4],
        "g": [21.0, 23.5, np.nan, 20.0],
        "r": pa.array([19.5, 22.1, 20, None], pa.float32()),
        "class": ["STAR", "qso ", None, "Galaxy"],
        "[Fe/H]": [-1, 0, 1, 2],
        "code": ["007", "008", "009", "010"],
        "clean": [True, False, True, None],
        "flux": from_numpy(np.arange(8.0).reshape(4, 2)),
    }
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("g-r>1.45", [0]),
        ("G < 22", [0, 3]),
        ("g != 21", [1, 3]),
        ("not g < 22", [1]),
        ("19 < r <= 20", [0, 2]),
        ("r == 22.1", [1]),
        ("g < 22 or r < 21", [0, 2, 3]),
        ("(g < 22) & ~(r > 21)", [0]),
        ("class = 'star' OR class == \"QSO\"", [0, 1]),
        ("class not in ('star', 'qso')", [3]),
        ("id == 4611686018427387905", [0]),
        ("id > 4.5", [0, 1]),
        ("id % 2 == 0", [1, 3]),
        ("g % 2 == 1.5", [1]),
        ("(row & 2) != 0 & clean", [2]),
        ("row / 2 > 1", [3]),
        ("abs(`[Fe/H]`) == 1", [0, 2]),
        ("`[Fe/H]` <= -1", [0]),
        ("code == 7 or code == '010'", [0, 3]),
        ("clean", [0, 2]),
        ("clean == 0", [1]),
        ("g is null", [2]),
        ("flux[1] > 2 * 2", [2, 3]),
        ("id > g", [0, 1]),
    ],
)
def test_selection(condition, rows):
    assert open_catalog(TABLE, where=condition).read(["row"])["row"].to_pylist() == rows


@pytest.mark.parametrize(
    "condition",
    [
        "g",
        "g <",
        "1 < 2",
        "class > 3",
        "g == 'x'",
        "g and r",
        "row & 2",
        "print(g)",
        "g.real > 1",
        "class == STAR",
        "(" * 5000,
    ],
)
def test_anything_else_is_refused(condition):
    with pytest.raises(InputError):
        open_catalog(TABLE, where=condition).read()


def test_a_stray_cell_is_named():
    with pytest.raises(InputError, match="row 3 has '<1'"):
        open_catalog(pa.table({"x": ["1.5", "2", "<1"]}), where="x > 1").read()
