"""A fair sample of a catalogue of any size."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from skyjury.io.arrow import concatenate
from skyjury.io.catalog import Catalog


def sample_rows(catalog: Catalog, columns: Sequence[str], most: int, seed: int = 0) -> pa.Table:
    """At most `most` random rows, in their order, from one pass in memory that does not grow."""
    rng, kept, keys = np.random.default_rng(seed), [], np.empty(0)
    for batch in catalog.batches(columns, min(most, 65_536)):
        kept.append(batch)
        keys = np.concatenate([keys, rng.random(len(batch))])
        if len(keys) > most:
            lowest = np.sort(np.argpartition(keys, most)[:most])
            kept, keys = [concatenate(kept).take(lowest)], keys[lowest]
    return concatenate(kept)
