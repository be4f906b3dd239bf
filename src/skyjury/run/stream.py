"""The one streaming loop: read a batch, answer it, write it, with the three overlapping."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from skyjury.flags import MEANINGS, Flag


@dataclass
class Tally:
    """How many rows were answered, and how many carry each flag."""

    rows: int = 0
    flagged: Counter[Flag] = field(default_factory=Counter)

    def add(self, answers: pa.Table) -> None:
        self.rows += len(answers)
        for chunk in answers["flags"].chunks:
            flags = np.from_dlpack(chunk)
            self.flagged.update({bit: int(np.count_nonzero(flags & int(bit))) for bit in Flag})

    def notes(self) -> list[str]:
        return [
            f"{count:,} flagged {int(bit)}: {MEANINGS[bit]}." for bit, count in self.flagged.items() if count
        ]

    def alarm(self) -> str | None:
        """What to tell the user if the catalogue as a whole does not suit the model."""
        unsuited = self.flagged[Flag.OUTSIDE] + self.flagged[Flag.NO_ANSWER]
        if self.rows < 10 or unsuited < 0.8 * self.rows:
            return None
        return (
            f"{unsuited:,} of {self.rows:,} rows lie outside the training data or have no answer. Check that "
            "the columns hold the same quantities in the same units as in training (magnitudes or fluxes)."
        )


def stream(
    batches: Iterable[pa.Table],
    answer: Callable[[pa.Table], pa.Table],
    write: Callable[[pa.Table], object],
    progress: Callable[[int], object] | None = None,
) -> Tally:
    """Write the answers to each batch, in order. At most three batches are in memory at once."""
    tally, remaining = Tally(), iter(batches)
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        reading = reader.submit(next, remaining, None)
        writing: Future[object] = writer.submit(lambda: None)
        while (batch := reading.result()) is not None:
            reading = reader.submit(next, remaining, None)
            answers = answer(batch)
            writing.result()
            writing = writer.submit(write, answers)
            tally.add(answers)
            if progress:
                progress(len(batch))
        writing.result()
    return tally
