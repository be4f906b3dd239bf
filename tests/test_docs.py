"""Every `python` and `console` block of the manual runs, page by page, beside the files of the demo."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from skyjury.cli import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text())
]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "-o", str(folder)]) == 0
    return folder


def test_the_demo_writes_a_report_for_every_job_and_keeps_what_is_there(demo):
    assert {"photoz.html", "sources.html", "masses.html", "carbon.html"} <= {p.name for p in demo.iterdir()}
    assert main(["demo", "-o", str(demo)]) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "demo"))
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for command in re.findall(r"^\$ (.*)", code.replace("\\\n", " "), re.MULTILINE):
            program, *arguments = shlex.split(command, comments=True)
            status = main(arguments) if program == "skyjury" else subprocess.call([program, *arguments])
            assert status == 0, command


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
