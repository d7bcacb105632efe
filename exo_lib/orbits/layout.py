"""Choose the coordinates that suit a problem, from a few rough orbits."""

import math

import numpy as np

from exo_lib.orbits.charts import Chart, ChordChart, ElementChart, PlaceChart, StateChart
from exo_lib.orbits.kepler import rate_of
from exo_lib.orbits.linear import anomalies
from exo_lib.orbits.model import OrbitModel, constants_of
from exo_lib.orbits.observations import Observations
from exo_lib.orbits.parameters import ELEMENTS, ISOTROPIC, KINDS, TURN, Key
from exo_lib.orbits.priors import Bounded, Fixed, LogUniform
from exo_lib.orbits.problem import Problem
from exo_lib.orbits.scalars import Scalar, Softened
from exo_lib.orbits.terms import build_terms

#: With data over more orbits than this, in more visits than this, the period is well measured.
_MANY_ORBITS, _FEW_VISITS = 1.0, 3
#: Above this :func:`_bend`, the chord chart repays its cost.
_BENT = 2.0
_WIDEST_REACH = 0.25


def middle_epoch(observations: Observations, companion: int) -> float:
    """Return the date at which a companion's place is best known."""
    rows = observations.positions.of(companion)
    if len(rows):
        # A date with a good measurement: in a long gap, the place may be unknown.
        error = rows.error[:, 0]
        good = rows.epoch[error <= 3 * error.min()]
        return float(good[np.abs(good - np.average(rows.epoch, weights=error**-2)).argmin()])
    return float(np.median(epochs_of(observations, companion)))


def epochs_of(observations: Observations, companion: int) -> np.ndarray:
    """Return the dates of every measurement that bears directly on a companion's orbit."""
    kinds = observations.positions, observations.companion_velocities, observations.star_velocities
    return np.concatenate([rows.epoch[np.isin(rows.companion, (companion, -1))] for rows in kinds])


def is_mirrored(problem: Problem, companion: int) -> bool:
    """Say whether the posterior is the same for an orbit and its mirror image in the sky."""
    observations, priors = problem.data.observations, problem.parameters.priors
    return (
        not len(observations.star_velocities)
        and companion not in observations.companion_velocities.companion
        and all(priors[name, companion] == ISOTROPIC[name] for name in ("aop", "pan"))
    )


def total_mass(values: dict[Key, np.ndarray], companion: int) -> np.ndarray:
    """Return the mass of the star and one companion."""
    if ("mtot", 0) in values:
        return values["mtot", 0]
    return values["m0", 0] + values["mass", companion]


def build_model(problem: Problem, rough: dict[Key, np.ndarray]) -> OrbitModel:
    """Return the posterior in coordinates that suit ``rough`` draws. Poor ones only cost time."""
    observations, priors = problem.data.observations, problem.parameters.priors
    companions = range(len(observations.objects))
    unseen = tuple(k for k in companions if k not in observations.positions.companion)
    constants = {k: v for k, v in constants_of(priors).items() if k[0] not in ELEMENTS}
    sizes = [np.median(rough["sma", k]) for k in companions]
    return OrbitModel(
        charts=tuple(_chart(problem, rough, k) for k in companions),
        epochs=tuple(middle_epoch(observations, k) for k in companions),
        scalars={
            key: _scalar(key, prior, rough, key[0] == "mass" and key[1] in unseen)
            for key, prior in priors.items()
            if isinstance(prior, Bounded) and key[0] not in ELEMENTS and key not in constants
        },
        constants=constants,
        terms=build_terms(problem.data, problem.parameters.labels["instrument"], set(priors)),
        tau_epoch=problem.data.tau_epoch,
        ranks=tuple(np.argsort(np.argsort(sizes)).tolist()),
        unseen=unseen,
    )


def _scalar(
    key: Key, prior: Bounded, rough: dict[Key, np.ndarray], sheared: bool
) -> Scalar | Softened:
    if key[0] == "mass" and isinstance(prior, LogUniform) and not sheared:
        # A companion's mass begins to matter when it rivals the doubt about the star's.
        return Softened(prior, float(max(np.std(rough["m0", 0]) / 2, rough["m0", 0].mean() / 100)))
    closed = math.isfinite(prior.high - prior.low) and not sheared
    log = isinstance(prior, LogUniform) or (KINDS[key[0]].low == 0 and not closed)
    return Scalar(prior, log, closed and key[0] != "north_offset")


def _chart(problem: Problem, rough: dict[Key, np.ndarray], companion: int) -> Chart:
    observations = problem.data.observations
    priors = {name: problem.parameters.priors[name, companion] for name in ELEMENTS}
    sma, ecc, inc, aop, pan, tau = (rough[name, companion] for name in ELEMENTS)
    rate = rate_of(sma, total_mass(rough, companion))
    anomaly = rate * (middle_epoch(observations, companion) - problem.data.tau_epoch) - TURN * tau
    epochs = epochs_of(observations, companion)
    visits = np.count_nonzero(np.histogram(epochs, 30)[0])
    timed = np.median(rate) * np.ptp(epochs) > _MANY_ORBITS * TURN and visits > _FEW_VISITS
    folded, seen = is_mirrored(problem, companion), companion in observations.positions.companion
    if seen and not timed and not any(isinstance(p, Fixed) for p in priors.values()):
        # Fold across the long axis of (z, vz), roughly, where it cuts the fewest points.
        latitude = aop + anomaly + 2 * ecc * np.sin(anomaly)
        axis = _circular_mean(2 * latitude) / 2
        side = np.array([np.sin(axis) * np.median(rate), np.cos(axis)])
        shaped = tuple(name for name in ISOTROPIC if priors[name] != ISOTROPIC[name])
        lapse = _lapse(observations, companion)
        if lapse and _bend(rough, companion, anomaly, rate * lapse) > _BENT:
            return ChordChart(StateChart(priors, side, None, folded, shaped), lapse)
        speed = np.median(rate * sma * rough["plx", 0])
        return StateChart(priors, side, _reach(observations, companion, speed), folded, shaped)
    placed = seen and not timed and not isinstance(priors["tau"], Fixed)
    sense = 0.0 if placed else float(np.copysign(seen, np.median(np.cos(inc))))
    node = _circular_mean(2 * pan) / 2
    if folded:
        flip = math.pi * (np.cos(pan - node) < 0)
        aop, pan = aop + flip, pan + flip
    else:  # with both mirror images inside the turn, and neither on its edge
        node = _circular_mean(pan) if abs(np.exp(1j * pan).mean()) > 0.5 else node + math.pi / 2
    centres = {
        "pan": node,
        "aop": _circular_mean(aop + sense * pan),
        "tau": _circular_mean(anomaly + aop + sense * pan),
    }
    chart = ElementChart(priors, sense, centres, folded)
    return PlaceChart(chart, _bearing(observations, companion)) if placed else chart


def _bearing(observations: Observations, companion: int) -> float:
    """Return the position angle, in radians, that was measured at the middle epoch."""
    rows = observations.positions.of(companion)
    angles = np.where(rows.polar, np.radians(rows.value[:, 1]), np.arctan2(*rows.value.T))
    return _circular_mean(angles[rows.epoch == middle_epoch(observations, companion)])


def _lapse(observations: Observations, companion: int) -> float:
    """Return the days from the middle epoch to the position that best measures the motion."""
    rows = observations.positions.of(companion)
    lapses = rows.epoch - middle_epoch(observations, companion)
    return float(lapses[np.argmax(np.abs(lapses) / rows.error[:, 0])])


def _reach(observations: Observations, companion: int, speed: float) -> float:
    """Return how widely to spread near-circular orbits: twice the relative error of the motion.

    Any wider, and the posterior bends. ``speed`` is the orbit's, in mas a day.
    """
    rows = observations.positions.of(companion)
    weight = rows.error[:, 0] ** -2
    precision = np.sqrt(weight @ (rows.epoch - np.average(rows.epoch, weights=weight)) ** 2)
    return float(1 / max(speed * precision / 2, 1 / _WIDEST_REACH))


def _bend(
    rough: dict[Key, np.ndarray], companion: int, anomaly: np.ndarray, swept: np.ndarray
) -> float:
    """Return how far the draws curve in the state chart, as a multiple of their thickness.

    The curve is the part of the velocity that no linear function of the other coordinates gives.
    The thickness is the scatter of the measured motion, while ``anomaly`` grows by ``swept``.
    """
    sma, ecc, inc, aop, pan = (rough[name, companion] for name in ELEMENTS[:5])
    size, instant = sma * rough["plx", 0], 1e-4
    sine, cosine = anomalies(anomaly + np.array([[0], [instant], [1]]) * swept, ecc)
    plane = size * (cosine - ecc + 1j * np.sqrt(1 - ecc**2) * sine) * np.exp(1j * aop)
    start, soon, end = (plane.real + 1j * plane.imag * np.cos(inc)) * np.exp(1j * pan)
    depth = plane.imag[:2] * np.sin(inc) * np.sign(plane.imag[0])
    gravity = np.log(swept**2 * size**3)
    known = np.stack([start.real, start.imag, end.real, end.imag, *depth, gravity], axis=1)
    known, velocity = known - known.mean(axis=0), (soon - start) / instant
    stray = velocity - known @ np.linalg.lstsq(known, velocity)[0]
    return float(np.std(stray) / np.std(end - start))


def _circular_mean(angles: np.ndarray) -> float:
    return float(np.angle(np.exp(1j * angles).mean()))
