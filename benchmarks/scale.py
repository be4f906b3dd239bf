"""Photo-z at survey scale, on a real Dask scheduler with single-threaded workers on loopback.

Usage: python benchmarks/scale.py [--quick]
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client
from harness import WORK, peer_python, publish, run_peer, skyjury

from skyjury import PhotoZ
from skyjury.io.catalog import open_catalog
from skyjury.io.writers import write_table
from skyjury.simulate.galaxies import galaxies

QUICK = "--quick" in sys.argv
TRAINING_ROWS, FILE_ROWS = (2_000, 25_000) if QUICK else (10_000, 500_000)
FILES, FEW_FILES = (4, 2) if QUICK else (100, 16)
BILLION = 1e9
FOLDER = WORK / "scale"
MODEL, OUT = FOLDER / "model.skyjury", FOLDER / "out"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def tiles(count):
    return [FOLDER / "survey" / f"tile{i}.parquet" for i in range(count)]


def prepare():
    shutil.rmtree(FOLDER, ignore_errors=True)
    PhotoZ().fit(galaxies(TRAINING_ROWS, seed=0, bands=6)).save(MODEL)
    for i, path in enumerate(tiles(FILES), 1):
        write_table(path, galaxies(FILE_ROWS, seed=i, bands=6, first_id=i * FILE_ROWS))


def peak_memory(pid):
    """A running process's peak resident memory in GB."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1e6


@contextmanager
def cluster(workers):
    """The address of a new scheduler, once its workers have joined. Each worker is held to its own core."""
    contact = FOLDER / "scheduler.json"
    contact.unlink(missing_ok=True)
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", contact]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process.pid

        start("scheduler", "--port", "0")
        for core in sorted(os.sched_getaffinity(0))[:workers]:
            os.sched_setaffinity(start("worker", "--nthreads", "1", "--no-nanny"), {core})
        with Client(scheduler_file=str(contact), timeout=60) as client:
            client.wait_for_workers(workers)
            yield client


def run(files, workers):
    """Seconds for the whole command, and the peak GB of the client and of the largest worker."""
    with cluster(workers) as client:
        address = client.scheduler.address
        seconds, memory = skyjury(
            "predict", MODEL, *tiles(files), "-o", OUT, "--scheduler", address, "--overwrite"
        )
        worker_memory = max(map(peak_memory, client.run(os.getpid).values()))
    assert open_catalog(OUT).rows == files * FILE_ROWS
    return seconds, memory, worker_memory


def bytes_per_row(name, *options):
    """The size of the answers for 25,000 galaxies in one output format."""
    skyjury("predict", MODEL, FOLDER / "test.parquet", "-o", FOLDER / name, *options)
    return (FOLDER / name).stat().st_size / 25_000


def flexzboost():
    """RAIL's FlexZBoost on one core: rows a second, and the bytes a row of the file that it writes."""
    python = peer_python("rail", "pz-rail-flexzboost", "pz-rail-gpz-v1", base="python3.12")
    write_table(FOLDER / "train.parquet", galaxies(2_000, seed=0, bands=6))
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    files = [FOLDER / "train.parquet", FOLDER / "test.parquet"]
    result = run_peer(python, "rail_photoz.py", "flexzboost", *files, 3.5, FOLDER / "densities.npy")
    os.sched_setaffinity(0, cores)
    return result, (WORK / "output_estimate.hdf5").stat().st_size / 25_000


def main():
    prepare()
    runs = {
        (files, workers): run(files, workers)
        for files, workers in [(FEW_FILES, 1), (FEW_FILES, 2), (FILES, 2)]
    }
    rates = {(files, workers): files * FILE_ROWS / result[0] for (files, workers), result in runs.items()}
    publish(
        "scale-runs",
        [
            "Rows",
            "Workers",
            "Seconds",
            "Rows a second",
            "Against one worker",
            "Client (GB)",
            "Largest worker (GB)",
        ],
        [
            [
                f"{files * FILE_ROWS:,}",
                workers,
                f"{seconds:.1f}",
                f"{rates[files, workers]:,.0f}",
                f"{rates[files, workers] / rates[FEW_FILES, 1]:.2f}" if files == FEW_FILES else "",
                f"{client:.2f}",
                f"{worker:.2f}",
            ]
            for (files, workers), (seconds, client, worker) in runs.items()
        ],
    )
    write_table(FOLDER / "test.parquet", galaxies(25_000, seed=FILES + 1, bands=6))
    forms = {
        "summaries (Parquet)": ["answers.parquet"],
        "quantiles (`--compact`, qp)": ["quantiles.hdf5", "--compact"],
        "densities (qp)": ["densities.hdf5"],
    }
    ours = [bytes_per_row(*form) for form in forms.values()]
    peer, peer_bytes = flexzboost()
    hours = [BILLION / rate / 3600 for rate in (rates[FILES, 2] / 2, peer["rate"])]
    rows = [[f"skyjury, {form}", "", f"{size:,.0f}"] for form, size in zip(forms, ours, strict=True)]
    rows[0][1] = f"{hours[0]:.1f}"
    rows.append(["FlexZBoost, densities (qp)", f"{hours[1]:.1f}", f"{peer_bytes:,.0f}"])
    publish("scale-billion", ["Output", "Core-hours", "Storage (GB)"], rows, peers=f"RAIL {peer['version']}")
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
