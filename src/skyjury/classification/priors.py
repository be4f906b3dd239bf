"""Probabilities for a survey whose class priors differ from the training set's.

After Saerens, Latinne and Decaestecker (2002), who assume that each class looks the same in both. A fainter
survey breaks that, and would pass for one with other priors. So the survey may also be selected differently
on any one feature: its density is the training set's times a(feature) b(class), and only b changes an answer.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

BINS, FEWEST_IN_BIN = 16, 25
CANDIDATES = 5  # features that are tried as the one selected on
MISFIT = 0.04  # a smaller Kolmogorov-Smirnov distance is no sign of selection


def adjust(probabilities: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Bayes' rule on (..., classes), where `ratio` is each class's prior in the survey over training."""
    scaled = probabilities * ratio
    return scaled / scaled.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Priors:
    """What the unlabelled rows say of the class priors."""

    found: np.ndarray  # (classes,), in the catalogue
    ratio: np.ndarray  # (classes,), b: the part of the change that the selection does not explain
    selection: np.ndarray  # (training rows,), a
    feature: int | None  # that the catalogue is selected on
    differ: bool  # whether b is clearly not constant, and with it the training rows look like the catalogue

    @property
    def expected(self) -> np.ndarray:
        """The training set's priors, if it were selected as the catalogue is."""
        return adjust(self.found, 1 / self.ratio)


def estimate_priors(
    X: np.ndarray,
    p: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    catalog: np.ndarray,
    catalog_p: np.ndarray,
) -> Priors:
    """From held-out rows with their probabilities `p`, and a catalogue's features and probabilities.

    A feature is selected on only if other priors alone leave some feature's distribution unexplained.
    """
    distances = Distances(X, catalog)

    def given(feature: int | None) -> tuple[Priors, np.ndarray]:
        ours, theirs = np.zeros(len(X), np.intp), np.zeros(len(catalog), np.intp)
        inside = np.ones(len(catalog), dtype=bool)
        if feature is not None:
            ours, theirs, inside = _bins(X[:, feature], catalog[:, feature])
        ratio, clear = _ratio(p, weight, ours, catalog_p[inside], theirs[inside])
        selection = _matching(ours, weight * ratio[y], theirs)
        found = (adjust(catalog_p, ratio).sum(axis=0) + 0.5) / (len(catalog) + len(ratio) / 2)
        misfit = distances.excess(weight * ratio[y] * selection)
        large = np.abs(found - adjust(found, 1 / ratio)).max() > 0.03
        return Priors(found, ratio, selection, feature, bool(clear and large and not misfit.any())), misfit

    priors, misfit = given(None)
    tried = [given(int(j)) for j in np.argsort(-misfit, kind="stable")[:CANDIDATES] if misfit[j]]
    return min(tried, key=lambda one: one[1].sum())[0] if tried else priors


def match_answers(weight: np.ndarray, p: np.ndarray, catalog_p: np.ndarray) -> np.ndarray:
    """Row weights, post-stratified so that each likeliest class, at each level of confidence, is as common as
    in the catalogue. A score depends on little else, so this mends what the weights missed.
    """
    edges = [0.6, 0.8, 0.95]
    ours, theirs = (
        q.argmax(axis=1) * (len(edges) + 1) + np.digitize(q.max(axis=1), edges) for q in (p, catalog_p)
    )
    strata = p.shape[1] * (len(edges) + 1)
    have, want = (
        np.bincount(ours, weight / weight.sum(), strata),
        np.bincount(theirs, None, strata) / len(theirs),
    )
    rough = 2 / len(theirs) + 2 / len(ours)  # a stratum of a few rows is left nearly alone
    weight = weight * ((want + rough) / (have + rough))[ours]
    return weight / weight.mean()


def selection_weights(ours: np.ndarray, weight: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Factors on the `weight` of our values of one feature that give them the distribution of theirs."""
    our_bins, their_bins, _ = _bins(ours, theirs)
    return _matching(our_bins, weight, their_bins)


def _matching(ours: np.ndarray, weight: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The same, from the bins of both."""
    wanted = np.bincount(theirs, minlength=ours.max() + 1) + 0.5
    return (wanted / np.bincount(ours, weight).clip(1e-300))[ours]


def _bins(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bins of both, which follow the catalogue where training has rows to fill them, and which of the
    catalogue's values lie within the training range. Missing values are in the last bin.
    """
    known = np.sort(ours[~np.isnan(ours)])
    places = [0]
    for place in np.searchsorted(known, np.nanquantile(theirs, np.arange(1, BINS) / BINS)):
        if places[-1] + FEWEST_IN_BIN <= place <= len(known) - FEWEST_IN_BIN:
            places.append(place)
    edges = np.unique(known[places[1:]])
    outside = (theirs < known[0]) | (theirs > known[-1])
    return np.searchsorted(edges, ours, "right"), np.searchsorted(edges, theirs, "right"), ~outside


def _ratio(
    p: np.ndarray, weight: np.ndarray, ours: np.ndarray, catalog_p: np.ndarray, theirs: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The b of greatest likelihood given each row's bin, and whether it differs from a constant at 0.1%.

    A bin counts for no more than its training rows can vouch for.
    """
    from scipy.optimize import minimize

    bins, classes = ours.max() + 1, p.shape[1]
    usual = np.column_stack([np.bincount(ours, weight * column, bins) for column in p.T]) + 1e-12
    labelled, unlabelled = np.bincount(ours, minlength=bins), np.bincount(theirs, minlength=bins)
    worth = labelled / (labelled + unlabelled).clip(1)

    def objective(log_ratio: np.ndarray) -> tuple[float, np.ndarray]:
        ratio = np.exp(log_ratio)
        of_bin, of_row = usual @ ratio, catalog_p @ ratio
        loss = (worth * unlabelled) @ np.log(of_bin) - worth[theirs] @ np.log(of_row)
        slope = (worth * unlabelled / of_bin) @ usual - (worth[theirs] / of_row) @ catalog_p
        return loss + 0.05 * log_ratio @ log_ratio, ratio * slope + 0.1 * log_ratio  # b stays finite

    best = minimize(objective, np.zeros(classes), jac=True, method="L-BFGS-B", tol=1e-12)
    return np.exp(best.x), chdtrc(classes - 1, 2 * (objective(np.zeros(classes))[0] - best.fun)) < 1e-3


class Distances:
    """Kolmogorov-Smirnov distances between weighted training rows and a catalogue, at its quantiles."""

    def __init__(self, X: np.ndarray, catalog: np.ndarray) -> None:
        self.rows = np.sum(~np.isnan(catalog), axis=0)
        filled = np.where(self.rows > 0, catalog, 0)
        edges = np.nanquantile(filled, np.arange(1, 10) / 10, axis=0) if X.size else np.empty((9, 0))
        self.theirs = np.array([np.sum(catalog <= edge, axis=0) / self.rows.clip(1) for edge in edges])
        self.below, self.known = [edge >= X for edge in edges], ~np.isnan(X)

    def excess(self, weight: np.ndarray) -> np.ndarray:
        """For each feature, by how much its distance exceeds both chance and `MISFIT`, or else 0."""
        total = (weight @ self.known).clip(1e-100)
        distance = np.abs([weight @ below / total for below in self.below] - self.theirs).max(axis=0)
        chance = 2 * np.sqrt((weight**2 @ self.known) / total**2 + 1 / self.rows.clip(1))
        return (distance - np.maximum(chance, MISFIT)).clip(0) * self.known.any(axis=0)
