import os
from pathlib import Path

import pytest
from hypothesis import settings

if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core, and XGBoost crawls when it must share
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets; tests that ask for it are skipped without SKYJURY_DATA."""
    if not os.environ.get("SKYJURY_DATA"):
        pytest.skip("SKYJURY_DATA is not set")
    return Path(os.environ["SKYJURY_DATA"])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Prepared spectra go to a temporary folder, never to the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SKYJURY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
