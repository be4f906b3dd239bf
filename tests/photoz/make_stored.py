"""Writes the stored model and its answers. Run it only for a new format version, and keep the old files."""

from pathlib import Path

import pyarrow.parquet as pq

from skyjury import PhotoZ
from skyjury.density import FlexCode, GPz, HistogramNetwork, MixtureNetwork
from skyjury.models.archive import FORMAT_VERSION
from skyjury.simulate.galaxies import galaxies

FOLDER = Path(__file__).parent / "stored" / f"format-{FORMAT_VERSION}"

if __name__ == "__main__":
    FOLDER.mkdir(parents=True)
    members = [MixtureNetwork(networks=1, width=16), GPz(bases=6)]
    members += [HistogramNetwork(networks=1, width=16, components=12)]
    members += [FlexCode(name, max_terms=6, colours=4) for name in ("xgboost", "forest", "lasso", "knn")]
    model = PhotoZ(members=members, extra=["size"], combiner="gated", z_phot="stack", grid_points=61)
    model.fit(galaxies(120, seed=1, bands=5))
    model.save(FOLDER / "model.skyjury")
    catalog = galaxies(40, seed=2, bands=5, unobserved=0.05)
    pq.write_table(catalog, FOLDER / "catalog.parquet")
    pq.write_table(model.predict(catalog, pdf=True), FOLDER / "answers.parquet")
