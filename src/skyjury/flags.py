"""The `flags` column that every job writes."""

from enum import IntFlag


class Flag(IntFlag):
    """Why an answer deserves less trust. 0 is clean."""

    MISSING = 1
    OUTSIDE = 2
    TRAINED_ON = 4
    NO_ANSWER = 8
    NO_GALAXY = 16
    TEMPERED = 32


MEANINGS = {
    Flag.MISSING: "a needed value was missing",
    Flag.OUTSIDE: "the object lies outside the training data",
    Flag.TRAINED_ON: "the object was trained on, so its answer is optimistic",
    Flag.NO_ANSWER: "no answer was possible",
    Flag.NO_GALAXY: "no galaxy spectrum fits: a star, a blend or bad photometry",
    Flag.TEMPERED: "an unlabelled training row between the classes, so its probabilities are tempered",
}
DESCRIPTION = "Bit mask, 0 is clean. " + "; ".join(f"{int(bit)}: {text}" for bit, text in MEANINGS.items())
