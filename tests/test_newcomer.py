"""Tables as a newcomer first saves them."""

import numpy as np
import pandas as pd
import pytest

from skyjury import InputError, PhotoZ
from skyjury.cli import main
from skyjury.io.atomic import atomic_path
from skyjury.io.catalog import open_catalog


@pytest.mark.parametrize("columns", [["name"], ["name", "class"]])
def test_text_columns_keep_their_header_beside_pandas_row_numbers(tmp_path, columns):
    frame = pd.DataFrame({"name": ["J01", "J02", "J03"], "class": ["bll", "fsrq", "bll"]})[columns]
    frame.to_csv(tmp_path / "labels.csv")
    table = open_catalog(tmp_path / "labels.csv").read()
    assert table.to_pydict() == {"index": [0, 1, 2], **frame.to_dict("list")}


def test_a_series_is_no_catalogue():
    with pytest.raises(InputError, match="not Series"):
        open_catalog(pd.Series([1.0, 2.0]))


def test_labels_called_z_leave_the_z_band_alone():
    rng = np.random.default_rng(0)
    objects = pd.DataFrame(rng.normal(20, 1, (90, 5)), columns=list("ugriz")).assign(id=np.arange(90))
    spectra = pd.DataFrame({"id": np.arange(90), "z": rng.uniform(0.1, 1, 90), "z_err": 0.001})
    model = PhotoZ(members="flexcode-lasso", target="z", grid_points=31).fit(objects[:60], labels=spectra)
    assert model.inputs_ == list("ugriz")
    assert model.evaluate(objects[60:], labels=spectra, target="z")["rows"] == 30


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("fit photoz a.csv -o a.skyjury --report fit.pdf", "Name it fit.html"),
        ("predict a.skyjury a.csv -o z.csv --keep ra dec", "Join a list with commas"),
        ("inspect book.xlsx", "Save a workbook as CSV"),
    ],
)
def test_a_slip_gets_its_remedy(tmp_path, monkeypatch, capsys, command, remedy):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "book.xlsx").write_bytes(b"PK\x03\x04")
    assert main(command.split()) == 2
    assert remedy in capsys.readouterr().err


def test_a_tilde_in_an_output_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with atomic_path("~/z.csv") as temporary:
        temporary.write_text("z")
    assert (tmp_path / "home" / "z.csv").read_text() == "z"
