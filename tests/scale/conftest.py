import numpy as np
import pytest

import skyjury
from skyjury.io.columns import numbers
from skyjury.io.writers import write_table
from skyjury.simulate.galaxies import galaxies


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "photoz.skyjury"
    skyjury.PhotoZ(members="mdn").fit(galaxies(200, seed=1)).save(path)
    return path


@pytest.fixture
def make_survey(tmp_path):
    def make(files, rows):
        table = galaxies(files * rows, seed=2, first_id=2**62)
        for i in range(files):
            write_table(tmp_path / "survey" / f"tile{i}.parquet", table.slice(i * rows, rows))
        return tmp_path / "survey"

    return make


@pytest.fixture
def assert_same_answers():
    def check(table, expected):
        assert table.column_names == expected.column_names
        assert table[0] == expected[0]
        for name in table.column_names[1:]:
            np.testing.assert_allclose(numbers(table, name), numbers(expected, name), rtol=1e-3, atol=1e-4)

    return check
