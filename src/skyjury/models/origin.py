"""Where a model came from, as the head of each of its reports says."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Protocol, Self

from skyjury import __version__
from skyjury.io.catalog import Catalog
from skyjury.models.labelled import Labelled
from skyjury.report.document import Document
from skyjury.report.opening import now
from skyjury.storage import archive

UNKNOWN = "not recorded in this model file"


class Seeded(Protocol):
    seed: int


@dataclass(frozen=True)
class Origin:
    """All is text, which is empty where it is unknown or does not apply."""

    training: str
    settings: str  # the constructor's call
    seed: str
    version: str
    date: str = ""
    catalog: str = ""  # that the model is meant for
    command: str = ""
    # These two describe the file, so they are not in it.
    file: str = ""
    checksum: str = ""

    @classmethod
    def of_fit(cls, model: Seeded, training: str, catalog: Catalog | None) -> Self:
        return cls(
            training, repr(model), str(model.seed), __version__, now(), catalog.name if catalog else ""
        )

    @classmethod
    def read(cls, files: dict[str, bytes], path: Path, model: Seeded, summary: Document) -> Self:
        """That of a model file. Format 1 has none, but its manifest and its summary tell a part."""
        if archive.ORIGIN in files:
            known = json.loads(files[archive.ORIGIN])
        else:
            lines = [block for one in summary.sections if one.title == "Rows" for block in one.blocks]
            training = re.search(r"^[\d,]+ rows of .*(?=\.$)", "\n".join(map(str, lines)), re.MULTILINE)
            version = json.loads(files[archive.MANIFEST])["versions"]["skyjury"]
            known = {"training": training[0] if training else "", "settings": repr(model)}
            known |= {"seed": model.seed, "version": version}
        texts = {name: str(value) for name, value in known.items() if name in cls.__dataclass_fields__}
        return cls(**texts | {"file": str(path), "checksum": archive.checksum(files)})

    def adjusted(self, model: Seeded) -> Self:
        """That of a copy with other settings, which no file holds yet."""
        command = self.command and f"{self.command}\nthen adjusted to {model!r}"
        return replace(self, settings=repr(model), command=command, file="", checksum="")

    def files(self) -> dict[str, bytes]:
        """Its part of a model file."""
        stored = {name: text for name, text in asdict(self).items() if name not in ("file", "checksum")}
        return {archive.ORIGIN: json.dumps(stored, indent=1).encode()}

    def facts(self) -> dict[str, str]:
        without_command = "none: fitted in Python as" if self.date else f"{UNKNOWN}; its settings are"
        return {
            "Model": f"{self.file} (checksum {self.checksum[:12]})" if self.file else "not saved to a file",
            "Training data": self.training or UNKNOWN,
            **({"Meant for": self.catalog} if self.catalog else {}),
            "Fit command": self.command or f"{without_command} {self.settings}",
            "Seed": self.seed,
            "Date of the fit": f"{self.date or UNKNOWN} (skyjury {self.version})",
        }


def rows_of(rows: Labelled, where: str | None, labels: Catalog | None) -> str:
    """The labelled rows of a fit or an evaluation, in words."""
    selected, joined = f" where {where}" if where else "", f" from {labels.name}" if labels else ""
    return f"{len(rows):,} rows of {rows.name}{selected}, with the target {rows.target}{joined}"
