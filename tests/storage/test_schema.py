"""Every model that a release could save opens whole, and the format changes only on purpose."""

import json
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import skyjury
from skyjury.io.arrow import is_numeric
from skyjury.io.columns import numbers
from skyjury.storage import archive, codec
from skyjury.storage.migrations.format_1 import TAGS
from skyjury.storage.schema import BY_TAG, Record, stored

MODELS = sorted((Path(__file__).parent / "models").glob("*/*.skyjury"))
ANSWER_OPTIONS = {"photoz": {"pdf": True}, "classify": {"votes": True}, "regress": {}}
TOLERANCE = {"photoz": 1e-3, "classify": 1e-5, "regress": 1e-6}


def records(state):
    if isinstance(state, Record):
        yield state
        state = state.fields
    if isinstance(state, dict | list | tuple):
        for part in state.values() if isinstance(state, dict) else state:
            yield from records(part)


def state_of(files):
    return codec.decode(files[archive.STATE], files)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_opens_whole_and_gives_its_stored_answers(path, tmp_path):
    model, answers = skyjury.load(path), pq.read_table(path.with_suffix(".answers.parquet"))
    manifest = json.loads(archive.read(path)[archive.MANIFEST])
    model.save(tmp_path / "again.skyjury")
    for one in (model, skyjury.load(tmp_path / "again.skyjury")):
        found = one.predict(pq.read_table(path.with_suffix(".catalog.parquet")), **ANSWER_OPTIONS[one.job])
        assert found["flags"].to_pylist() == answers["flags"].to_pylist()
        # The last three are training rows. They lie on the trees' very thresholds, where rounding decides.
        found, expected = found[: len(answers) - 3], answers[:-3]
        for name in expected.column_names:
            if is_numeric(expected[name].type) and not pa.types.is_integer(expected[name].type):
                close = pytest.approx(numbers(expected, name), TOLERANCE[one.job], TOLERANCE[one.job], True)
                assert numbers(found, name) == close, name
            else:
                assert found[name].to_pylist() == expected[name].to_pylist(), name
        assert str(one.summary_).split() == path.with_suffix(".summary.txt").read_text().split()
        assert (
            one.scores_.keys() == manifest["scores"].keys() and one.preset == manifest["settings"]["preset"]
        )


@pytest.mark.parametrize(
    "path", [path for path in MODELS if path.parent.name != "format-1"], ids=lambda p: p.stem
)
def test_the_command_opens_a_stored_model_without_the_slow_imports(path, tmp_path):
    command = ["predict", path, path.with_suffix(".catalog.parquet"), "-o", tmp_path / "out.parquet"]
    script = "import sys; from skyjury.cli import main; assert not main(); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *command], check=True, stdout=subprocess.PIPE, text=True
    )
    slow = {"jax", "pandas", "matplotlib", "scipy.stats", "scipy.optimize"}
    assert "spectra" in path.stem or slow.isdisjoint(done.stdout.split())
    assert len(pq.read_table(tmp_path / "out.parquet")) == len(pq.read_table(command[2]))


def test_every_stored_type_has_a_test_model():
    for module in pkgutil.walk_packages(skyjury.__path__, "skyjury."):
        if not module.name.endswith(("__main__", "dask_executor")):
            import_module(module.name)
    as_stored = {record.tag for path in MODELS for record in records(state_of(archive.read(path)))}
    migrated = {record.tag for path in MODELS for record in records(state_of(skyjury.load(path)._pack()))}
    assert set(TAGS.values()) <= as_stored
    assert {tag for tag, kind in BY_TAG.items() if kind.cls.__module__.startswith("skyjury")} <= migrated


def test_a_missing_or_unknown_field_is_refused():
    seen = {record.tag: record for path in MODELS for record in records(state_of(skyjury.load(path)._pack()))}
    for tag, (version, fields) in ((tag, (one.version, one.fields)) for tag, one in seen.items()):
        with pytest.raises(ValueError, match="unknown field 'stray'"):
            codec.rebuild(Record(tag, version, fields | {"stray": 1}))
        for name in fields:
            with pytest.raises(ValueError, match=f"lacks the field '{name}'"):
                BY_TAG[tag].rebuild({key: value for key, value in fields.items() if key != name})
        with pytest.raises(codec.NewerFormat):
            codec.rebuild(Record(tag, version + 1, fields))


def test_a_repeated_tag_fails_at_once():
    import_module("skyjury.learning.scaling")
    with pytest.raises(TypeError, match="both have the tag 'scaler'"):
        stored("scaler", 1, "centre")(type("Other", (), {}))


def test_the_file_keeps_a_fields_name_when_the_source_changes_it():
    @stored("test-point", 1, "x=position")
    class Point:
        pass

    point = codec.rebuild(Record("test-point", 1, {"x": 3}))
    assert point.position == 3
    assert codec.encode(point, {}) == {"record": ["test-point", 1, {"dict": [["x", 3]]}]}
    point.forgotten = 1
    with pytest.raises(ValueError, match="forgotten"):
        codec.encode(point, {})


def test_a_search_in_the_same_process_does_no_harm(tmp_path):
    skyjury.Search()
    path = next(path for path in MODELS if path.stem == "classify-paper")
    skyjury.load(path).save(tmp_path / "again.skyjury")
    assert np.array_equal(skyjury.load(tmp_path / "again.skyjury").classes_, [0, 1])
