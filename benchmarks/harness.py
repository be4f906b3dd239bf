"""What every benchmark needs: the data folder, clocks, peers' environments and the tables in the docs."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "benchmarks" / "work"
WORK.mkdir(exist_ok=True)


def data_folder() -> Path:
    if "SKYJURY_DATA" not in os.environ:
        sys.exit("Set SKYJURY_DATA to the folder of benchmark data.")
    return Path(os.environ["SKYJURY_DATA"]).resolve()


def timed(function, *args, **kwargs):
    """The result of a call, and its seconds."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start


# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
sys.exit(status)
"""


def measure(*command) -> tuple[float, float]:
    """Run a command. Returns its seconds and its peak memory in GB."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, memory = map(float, done.stdout.split())
    return seconds, memory


def skyjury(*arguments) -> tuple[float, float]:
    """Run a whole `skyjury` command. Returns its seconds and its peak memory in GB."""
    return measure(Path(sys.executable).with_name("skyjury"), *arguments)


def peer_python(name: str, *packages: str, base: str = sys.executable) -> Path:
    """The interpreter of an environment that holds a peer, made on first use."""
    folder = WORK / "peers" / name
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "ready").touch()
    return python


def run_peer(python: Path, script: str, *arguments) -> dict:
    """Run `benchmarks/peers/<script>`, whose last line of output is a JSON object."""
    command = [python, ROOT / "benchmarks" / "peers" / script, *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=WORK).stdout
    return json.loads(output.splitlines()[-1])


def publish(name: str, header: list[str], rows: list[list], *, peers: str = "") -> None:
    """Print a table, and write it between `<!-- name -->` and `<!-- end -->` in the docs page that has it."""
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{package} {version(package)}" for package in ("jax", "xgboost", "scikit-learn"))
    setting = f"{cpu[1] if cpu else platform.machine()}, {os.cpu_count()} cores"
    setting += f"; Python {platform.python_version()}, {versions}" + (f"; {peers}" if peers else "")
    print(f"\n{name}\n{table}", flush=True)
    slot = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (ROOT / "docs").rglob("*.md"):
        text, found = slot.subn(lambda m: f"{m[1]}{table}\n\n*{setting}.*\n{m[2]}", page.read_text())
        if found:
            page.write_text(text)
