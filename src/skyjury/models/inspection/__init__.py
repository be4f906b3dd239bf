"""What a file holds, for a newcomer: a catalogue, spectra or a model."""

import json
import shlex
import zipfile
from pathlib import Path

import numpy as np

from skyjury.io.qp import is_qp
from skyjury.io.spectra import count_spectra, is_spectrum, read_spectra
from skyjury.io.strict_json import PlainData
from skyjury.models.inspection.catalog import inspect_catalog
from skyjury.models.loading import load
from skyjury.report.document import Block, Document, Section
from skyjury.storage import archive


def inspect_file(
    source: str, where: str | None = None, rename: str | None = None
) -> tuple[PlainData, Document]:
    """The findings as plain JSON values, and as a document. `where` and `rename` apply to a catalogue."""
    path = Path(source)
    # Each kind of file other than a catalogue: how to tell it, and how to describe it.
    kinds = (
        (lambda: path.suffix == ".skyjury" or _has_manifest(path), _inspect_model),
        (lambda: not (where or rename) and is_qp(path), _inspect_qp),
        (lambda: path.suffix == ".npz" or (where is None and is_spectrum(path)), _inspect_spectra),
    )
    for is_one, describe in kinds if path.is_file() else ():
        if is_one():
            return describe(path)
    return inspect_catalog(source, where, rename)


def _has_manifest(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as opened:
            return archive.MANIFEST in opened.namelist()
    except zipfile.BadZipFile:
        return False


def _inspect_model(path: Path) -> tuple[PlainData, Document]:
    model = load(path)
    report = model.report()
    manifest = json.loads(archive.read(path)[archive.MANIFEST])
    about: list[Block] = [
        f"It needs the columns {', '.join(model.inputs_)}.",
        *(f"{label}: {text}" for label, text in report.about.items() if label != "Model"),
        f"Made as {model!r}, with {', '.join(f'{name} {v}' for name, v in manifest['versions'].items())}.",
        f"Checksum {model.checksum()}.",
    ]
    sections = [
        Section(f"{path}: a {model.job} model", about),
        *report.unabridged(),
        Section(
            "To use it", [shlex.join(["skyjury", "predict", str(path), "CATALOGUE", "-o", "out.parquet"])]
        ),
    ]
    return {"kind": "model", "checksum": model.checksum()} | manifest, Document(str(path), sections)


def _inspect_qp(path: Path) -> tuple[PlainData, Document]:
    from skyjury.models.judge.inspection import describe_qp

    return describe_qp(path)


def _inspect_spectra(path: Path) -> tuple[PlainData, Document]:
    spectra, count = read_spectra(path, slice(1000)), count_spectra(path)
    first, last = float(spectra.wavelength[0]), float(spectra.wavelength[-1])
    unusable = float(np.isnan(spectra.flux).mean()) if len(spectra) else 0.0
    about = {name: np.asarray(values)[:5].astype(str).tolist() for name, values in spectra.about.items()}
    content = {
        "kind": "spectra",
        "layout": spectra.layout,
        "spectra": count,
        "pixels": len(spectra.wavelength),
        "wavelength": [first, last],
        "errors": spectra.error is not None,
        "missing_share": unusable,
        "about": about,
        "notes": list(spectra.notes),
    }
    lines: list[Block] = [
        f"{len(spectra.wavelength):,} pixels from {first:.1f} to {last:.1f} angstrom, "
        f"{'without' if spectra.error is None else 'with'} errors.",
        f"{unusable:.1%} of the pixels are masked or empty, and count as missing.",
        *(f"{name}: {', '.join(values)}{', ...' * (count > 5)}" for name, values in about.items()),
        *spectra.notes,
    ]
    archive_, examples = (str(path), "EXAMPLES") if count > 1 else ("ARCHIVE", str(path))
    command = shlex.join(["skyjury", "search", archive_, "--examples", examples, "-o", "ranking.csv"])
    title = f"{path}: {count:,} spectr{'um' if count == 1 else 'a'} ({spectra.layout})"
    return content, Document(str(path), [Section(title, lines), Section("To search", [command])])
