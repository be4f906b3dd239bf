"""The choices that the pilot's evidence makes: logarithms, the kernel's shape and the model of the noise."""

from dataclasses import dataclass, replace

import numpy as np

from skyjury.errors import check_choice
from skyjury.regression import limits
from skyjury.regression.eigenbasis import COARSE, Eigenbasis
from skyjury.regression.imputation import Imputer
from skyjury.regression.kernels import Kernel
from skyjury.regression.noise import FEWEST_ROWS, NOISES, Profile, fit_level, fit_relative, learn_noise
from skyjury.regression.outliers import find_outliers
from skyjury.regression.pilot import Pilot, start_pilot
from skyjury.regression.population import Inputs, Population
from skyjury.regression.sample import Sample, Units

PILOT_ROWS = 1000  # the pilot's time grows as the cube of its rows
NOISE_ROWS = 8000
SEARCHED_ROWS = 20_000  # among which outliers are sought in each round; the others wait for the last pilot
OUTLIER_ROUNDS, LIMIT_SWEEPS = 3, 3
LOG_TRIALS = 20  # features whose logarithm is tried, the most relevant first
LOG_RANGE = 3  # over a smaller ratio of values a logarithm is all but a straight line
# What an alternative must add to the log evidence before it replaces the plainer or safer choice.
LOG_TARGET_MARGIN, OFFSET_MARGIN, LOG_FEATURE_MARGIN, GAUSSIAN_MARGIN = 3.0, 1.0, 1.0, 2.0
POWER_LAW_MARGIN = 3.0


@dataclass(frozen=True)
class Selection:
    units: Units
    population: Population | None
    kept: np.ndarray  # the numbers of the rows that are no outliers
    sample: Sample  # those rows in those units, with their noise profile, and with each limit as its site
    kernel: Kernel
    level: float
    profile: Profile | None
    fitted_settings: float
    log_jacobian: float  # what a log evidence of `sample` lacks of being in the user's units


def select(raw: Sample, imputer: Imputer, noise: str, logs: bool, centres: int, robust: bool) -> Selection:
    """Make the choices one after another, each climb starting where the last one ended.

    If `robust`, those that come before the noise are made again without any outliers that they reveal.
    """
    check_choice("noise model", noise, NOISES)
    outlying, in_head = np.zeros(len(raw), bool), np.arange(len(raw)) < PILOT_ROWS
    searched = np.arange(len(raw)) < SEARCHED_ROWS
    for rounds_left in reversed(range(OUTLIER_ROUNDS + 1)):
        fitted = in_head & ~outlying
        inputs, head, pilot = _first_choices(raw[~outlying], int(fitted.sum()), imputer, noise, logs)
        others = head[:0]
        if not fitted.all():
            others = inputs.standardise(raw[searched & ~fitted], pilot.mean, pilot.gradient)
        if robust and rounds_left:
            outlying[np.argsort(~fitted[searched], kind="stable")] = find_outliers(pilot, head, others)
        if np.array_equal(fitted, in_head & ~outlying):
            break
    if not searched.all():
        others = others.followed_by(inputs.standardise(raw[~searched], pilot.mean, pilot.gradient))
        if robust:
            outlying[~fitted] = find_outliers(pilot, head, others)[len(head) :]
    kept, tail = np.flatnonzero(~outlying), others[~outlying[~fitted]]

    pilot, profile = _choose_noise(pilot, inputs.units, noise)
    head = replace(head, profile=pilot.sample.profile)
    pilot = _settle_limits(head, pilot)
    sample, level = pilot.sample, pilot.level
    if len(tail):  # more rows tell the noise from the signal better
        sample, level, profile = _refit_noise(head.followed_by(tail), pilot, profile, noise, centres)
    units, settings = inputs.units, pilot.fitted_settings()
    jacobian = units.log_jacobian(raw[~outlying & raw.detected])
    return Selection(units, inputs.population, kept, sample, pilot.kernel, level, profile, settings, jacobian)


def _first_choices(
    raw: Sample, rows: int, imputer: Imputer, noise: str, logs: bool
) -> tuple[Inputs, Sample, Pilot]:
    """The units, the first `rows` in them, and a pilot of constant noise on those, with draws for limits."""
    filled = replace(raw[:rows], x=imputer.fill(raw.x[:rows]))
    head = limits.within_detections(filled)
    units, pilot = _choose_target(head, logs and noise == "learnt" and _has_logarithm(raw))
    if units.log_target:
        units, pilot = _choose_offset(head, units, pilot)
    if raw.side is not None:  # limits that are taken for values would pass for a bend
        pilot = _refit(units.standardise(filled), pilot)
    if logs:
        units, pilot = _choose_features(head, units, pilot, _spans_orders(raw.x))
    pilot, sample = _choose_shape(pilot), units.standardise(filled)

    inputs = Inputs(imputer, units, Population.fit(sample))
    sample = replace(sample, x_errors=None)
    if inputs.population or raw.side is not None or np.isnan(raw.x).any():
        for _ in range(2):  # each of the fit and the rows' noise depends on the other
            sample = inputs.standardise(raw[:rows], pilot.mean, pilot.gradient)
            pilot = _refit(sample, pilot)
    return inputs, sample, pilot


def _refit(sample: Sample, pilot: Pilot) -> Pilot:
    """The pilot after a climb on these rows, with a draw in place of each limit."""
    if sample.side is not None:
        pilot = _settle_limits(sample, pilot)
        sample = limits.with_draws(sample, *pilot.held_out(), pilot.level)
    return pilot.on(sample).climb()


def _settle_limits(sample: Sample, pilot: Pilot) -> Pilot:
    """The pilot on the limits' sites, and at the level of noise that limits and detections ask for."""
    for _ in range(0 if sample.side is None else LIMIT_SWEEPS):
        mean, variance = pilot.held_out()
        level = limits.censored_level(sample, mean, variance, pilot.level)
        pilot = pilot.on(limits.with_sites(sample, mean, variance, level), level)
    return pilot


def _refit_noise(
    sample: Sample, pilot: Pilot, profile: Profile | None, noise: str, centres: int
) -> tuple[Sample, float, Profile | None]:
    """Every row with its profile, the level and the profile, given a pilot that saw the first rows only."""
    mean, variance = pilot.held_out()
    mean = np.append(mean, pilot.mean(sample.x[len(mean) :]))
    variance = np.append(variance, np.full(len(mean) - len(variance), np.median(variance)))

    def profiled(profile: Profile | None) -> Sample:
        return replace(sample, profile=profile(sample.x, mean) if profile else np.ones(len(sample)))

    some = limits.with_draws(profiled(profile), mean, variance, pilot.level)[:NOISE_ROWS]
    residuals = Eigenbasis(some, pilot.kernel, pilot.level, centres, COARSE).leave_one_out()
    if noise == "learnt":
        level, profile = learn_noise(some, *residuals, pilot.level, pilot.kernel.widths)
    else:
        level = fit_level(some, *residuals, pilot.level)
    return limits.with_sites(profiled(profile), mean, variance, level), level, profile


def _spans_orders(values: np.ndarray) -> np.ndarray:
    low = np.fmin.reduce(values)
    return (low > 0) & (np.fmax.reduce(values) > LOG_RANGE * low)


def _has_logarithm(raw: Sample) -> bool:
    """An error bar on y is one on log y only while it is small beside y."""
    return bool(_spans_orders(raw.t) and np.all((raw.known < (0.3 * raw.t) ** 2)[raw.detected]))


def _choose_target(raw: Sample, try_logarithm: bool) -> tuple[Units, Pilot]:
    """The target or its logarithm. The better start climbs first, so that the other may stop early."""
    options = []
    for logarithm in (False, True)[: 1 + try_logarithm]:
        units = Units.of(raw, log_target=logarithm)
        bonus = units.log_jacobian(raw) - LOG_TARGET_MARGIN * logarithm
        options.append((units, start_pilot(units.standardise(raw)), bonus))
    best = -np.inf
    for units, start, bonus in sorted(options, key=lambda option: -option[1].objective - option[2]):
        pilot = start.climb(rival=best - bonus)
        if pilot.objective + bonus >= best:
            best, chosen = pilot.objective + bonus, (units, pilot)
    return chosen


def _choose_offset(raw: Sample, units: Units, pilot: Pilot) -> tuple[Units, Pilot]:
    """log(y + c), for noise that is relative at large values but does not vanish at small ones."""
    options = [Units.of(raw, False, True, c) for c in np.quantile(raw.t, [0.05, 0.3]).tolist()]
    trials = [(units, pilot), *((option, pilot.on(option.standardise(raw))) for option in options)]
    units, pilot = max(
        trials,
        key=lambda one: one[1].objective + one[0].log_jacobian(raw) - OFFSET_MARGIN * bool(one[0].offset),
    )
    return units, pilot.climb()


def _choose_features(raw: Sample, units: Units, pilot: Pilot, eligible: np.ndarray) -> tuple[Units, Pilot]:
    """Put each feature's logarithm in its place if that raises the evidence with the kernel held."""
    order = np.argsort(np.broadcast_to(pilot.kernel.widths, len(eligible)), kind="stable")
    logarithms, taken = Units.of(raw, eligible).features(raw.x), np.zeros_like(eligible)
    for feature in order[eligible[order]][:LOG_TRIALS]:
        x = pilot.sample.x.copy()
        x[:, feature] = logarithms[:, feature]
        trial = pilot.on(replace(pilot.sample, x=x))
        if trial.objective > pilot.objective + LOG_FEATURE_MARGIN:
            pilot, taken[feature] = trial, True
    if taken.any():
        pilot = pilot.climb()
    if units.log_target and (taken != eligible).any():
        # A power law needs another kernel altogether, so it may lose while the kernel is held.
        rival = pilot.objective + POWER_LAW_MARGIN
        trial = start_pilot(replace(pilot.sample, x=logarithms)).climb(rival)
        if trial.objective > rival:
            pilot, taken = trial, eligible
    return Units.of(raw, taken, units.log_target, units.offset), pilot


def _choose_shape(matern: Pilot) -> Pilot:
    theta = matern.theta.copy()
    theta[:-3] -= 0.4  # a Gaussian of about this width follows the same curves
    rival = matern.objective + GAUSSIAN_MARGIN
    gaussian = Pilot(matern.sample, "gaussian", theta).climb(rival)
    return gaussian if gaussian.objective > rival else matern


def _choose_noise(pilot: Pilot, units: Units, noise: str) -> tuple[Pilot, Profile | None]:
    """Two rounds of fitting the profile to leave-one-out predictions, and the pilot to the profile."""
    profile: Profile | None = None
    if noise == "constant" or (noise == "learnt" and len(pilot.sample) < FEWEST_ROWS):
        return pilot, None
    for _ in range(2):
        sample, (residual, variance) = pilot.sample, pilot.leave_one_out()
        mean = sample.t - residual
        if noise == "relative":
            level, profile = None, fit_relative(sample, mean, -units.target_centre / units.target_scale)
        else:
            level, learnt = learn_noise(sample, residual, variance, pilot.level, pilot.kernel.widths)
            if learnt is None:
                break
            profile = learnt
        pilot = pilot.on(replace(sample, profile=profile(sample.x, mean)), level).climb()
    return pilot, profile
