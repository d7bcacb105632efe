"""Which parameters a fit has, and the prior on each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from exo_lib.errors import InputError
from exo_lib.orbits.observations import Observations
from exo_lib.orbits.priors import Bounded, Fixed, LogUniform, Normal, Prior, Sine, Uniform, Wrapped

#: A parameter's name, and the index of its companion or instrument (0 where it has neither).
Key = tuple[str, int]

TURN = 2 * math.pi
ELEMENTS = ("sma", "ecc", "inc", "aop", "pan", "tau")
#: Parameters that wrap around, with their periods.
CYCLES = {"aop": TURN, "pan": TURN, "tau": 1.0}
#: The priors of a randomly turned orbit, seen at a random time.
ISOTROPIC: dict[str, Prior] = {"inc": Sine()} | {k: Uniform(0.0, v) for k, v in CYCLES.items()}


class Kind(NamedTuple):
    """A parameter's unit, its possible values, and what it is indexed by."""

    unit: str
    low: float
    high: float
    dimension: str | None = None


KINDS = {
    "sma": Kind("au", 0, math.inf, "companion"),
    "ecc": Kind("", 0, 1, "companion"),
    "inc": Kind("rad", 0, math.pi, "companion"),
    "aop": Kind("rad", -math.inf, math.inf, "companion"),
    "pan": Kind("rad", -math.inf, math.inf, "companion"),
    "tau": Kind("", -math.inf, math.inf, "companion"),
    "plx": Kind("mas", 0, math.inf),
    "mtot": Kind("Msun", 0, math.inf),
    "m0": Kind("Msun", 0, math.inf),
    "mass": Kind("Msun", 0, math.inf, "companion"),
    "gamma": Kind("km/s", -math.inf, math.inf, "instrument"),
    "jitter": Kind("km/s", 0, math.inf, "instrument"),
    "north_offset": Kind("rad", -math.pi, math.pi, "instrument"),
    "plate_scale": Kind("", 0, math.inf, "instrument"),
    "astrometric_jitter": Kind("mas", 0, math.inf, "instrument"),
}
_MAY_BE_ZERO = {"mass", "jitter", "astrometric_jitter", "ecc", "inc"}


@dataclass(frozen=True)
class Parameters:
    """The priors by key, and the labels of the companions and instruments that keys index."""

    priors: dict[Key, Prior]
    labels: dict[str, list[Any]]

    def label(self, key: Key) -> str:
        """Return the name by which a user sets this parameter's prior, such as ``ecc.2``."""
        dimension = KINDS[key[0]].dimension
        return f"{key[0]}.{self.labels[dimension][key[1]]}" if dimension else key[0]

    def sample(self, rng: np.random.Generator, count: int) -> dict[Key, np.ndarray]:
        """Return independent draws of every parameter."""
        return {key: prior.sample(rng, count) for key, prior in self.priors.items()}

    def describe(self) -> dict[str, dict[str, Any]]:
        """Return the priors as plain data, with angles in radians."""
        return {self.label(key): _describe(prior) for key, prior in self.priors.items()}


def _describe(prior: Prior) -> dict[str, Any]:
    content = {f.name: getattr(prior, f.name) for f in fields(prior)}
    content = {k: v for k, v in content.items() if k not in ("below", "share", "distribution")}
    if isinstance(prior, Wrapped):
        given = prior.distribution
        arguments = {name: float(getattr(given, name)) for name in given.arg_constraints}
        return {"kind": f"numpyro.{type(given).__name__}", **content, "arguments": arguments}
    return {"kind": type(prior).__name__, **content}


def list_parameters(
    observations: Observations, chosen: Mapping[str, Any], reference: str | None
) -> Parameters:
    """Return a fit's parameters, with the ``chosen`` priors in place of the defaults.

    Masses are fitted if ``m0`` has a prior, and instruments are calibrated if there is a
    ``reference``. A name sets the prior for all companions or instruments; ``name.label`` for one.
    """
    imagers = observations.positions.instrument.tolist() if reference else []
    instruments = list(dict.fromkeys(observations.star_velocities.instrument.tolist() + imagers))
    defaults: dict[Key, Any] = {}
    for index in range(len(observations.objects)):
        own = {"sma": LogUniform(1e-3, 1e4), "ecc": Uniform(0.0, 1.0), **ISOTROPIC}
        own |= {"mass": LogUniform(1e-6, 2.0)} if "m0" in chosen else {}
        defaults |= {(name, index): prior for name, prior in own.items()}
    defaults |= {(name, 0): None for name in ("plx", "m0" if "m0" in chosen else "mtot")}
    for index, instrument in enumerate(instruments):
        own = _spectrograph(observations, instrument)
        own |= _imager(observations, instrument, reference) if instrument in imagers else {}
        defaults |= {(name, index): prior for name, prior in own.items()}

    labels = {"companion": list(observations.objects), "instrument": instruments}
    label = Parameters(defaults, labels).label  # type: ignore[arg-type]
    known = {name for key in defaults for name in (key[0], label(key))}
    if unknown := [name for name in chosen if name not in known]:
        raise InputError(
            f"There is a prior for {unknown[0]!r}, which this fit does not have. "
            f"Its parameters are {', '.join(sorted(known))}."
        )
    priors = {}
    for key, default in defaults.items():
        anchored = key[0] in ("north_offset", "plate_scale") and isinstance(default, Fixed)
        general = default if anchored else chosen.get(key[0], default)
        priors[key] = _checked(key[0], label(key), chosen.get(label(key), general))
    return Parameters(priors, labels)  # type: ignore[arg-type]


def _spectrograph(observations: Observations, instrument: str) -> dict[str, Prior]:
    rows = observations.star_velocities
    rows = rows.select(rows.instrument == instrument)
    if not len(rows):
        return {}
    error, spread = float(np.median(rows.error)), float(np.ptp(rows.value))
    return {
        "gamma": Normal.of(float(np.median(rows.value)), 50 + spread),
        "jitter": LogUniform(error / 100, max(spread, 10 * error)),
    }


def _imager(observations: Observations, instrument: str, reference: str | None) -> dict[str, Prior]:
    rows = observations.positions
    error = float(np.median(rows.error[rows.instrument == instrument, 0]))
    anchored = instrument == reference
    return {
        "north_offset": Fixed(0.0) if anchored else Normal.of(0, math.radians(2)),
        "plate_scale": Fixed(1.0) if anchored else Normal.of(1, 0.02),
        "astrometric_jitter": LogUniform(error / 100, error * 30),
    }


def _checked(name: str, label: str, prior: Any) -> Prior:
    """Return the prior within the parameter's range, or refuse it by name."""
    kind = KINDS[name]
    try:
        if isinstance(prior, int | float):
            prior = Fixed(float(prior))
        elif hasattr(prior, "log_prob"):
            prior = Wrapped.of(prior)
        if isinstance(prior, Bounded):
            return prior.within(*_range(name, prior))
        if not isinstance(prior, Fixed):
            raise InputError("give a number or a distribution, which lies")
        at_edge = (prior.value == kind.low and name in _MAY_BE_ZERO) or (
            prior.value == kind.high and name == "inc"
        )
        if not (kind.low < prior.value < kind.high or at_edge):
            raise InputError("its value must lie")
        return prior
    except InputError as error:
        scale, unit = (180 / math.pi, "degrees") if kind.unit == "rad" else (1, kind.unit)
        limits = f"between {kind.low * scale:g} and {kind.high * scale:g} {unit}".strip()
        limits = "within one full turn" if name in CYCLES else limits
        raise InputError(f"The prior for {label!r} is impossible: {error} {limits}.") from None


def _range(name: str, prior: Bounded) -> tuple[float, float]:
    """Return the values that a parameter may take: for an angle, one turn around its prior."""
    if name not in CYCLES:
        return KINDS[name].low, KINDS[name].high
    if math.isfinite(prior.high - prior.low):
        return prior.low, prior.low + CYCLES[name] * (1 + 1e-6)
    centre = float(prior.mean if isinstance(prior, Normal) else 0)
    if isinstance(prior, Wrapped):
        centre = float(np.median(prior.sample(np.random.default_rng(0), 1000)))
    return centre - CYCLES[name] / 2, centre + CYCLES[name] / 2
