"""The processes that prepare spectra end with the search."""

import os
import subprocess
import sys
import time

import pytest

from skyjury import InputError
from skyjury.models.search import workers


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)


def test_a_worker_starts_without_scikit_learn():
    code = "import sys, skyjury.models.search.prepare; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_interrupt_leaves_no_worker_running():
    def _pid_after(seconds):
        time.sleep(seconds)
        return os.getpid()

    with pytest.raises(KeyboardInterrupt), workers.workers(None, 4) as each:
        pids = set(each(_pid_after, [0, 0]))
        next(each(_pid_after, [0, *[600] * 20]))
        raise KeyboardInterrupt
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_killed_worker_is_told_in_one_sentence():
    with pytest.raises(InputError, match=r"worker .* was killed"), workers.workers(None, 4) as each:
        list(each(os._exit, [1] * 20))
