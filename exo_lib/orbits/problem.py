"""The data, priors and options that define an orbit's posterior, checked before any sampling."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from exo_lib.errors import InputError
from exo_lib.orbits.catalogue import ProperMotions
from exo_lib.orbits.constants import TAU_EPOCH
from exo_lib.orbits.observations import Observations, Positions, Velocities
from exo_lib.orbits.parameters import Parameters, list_parameters
from exo_lib.orbits.priors import Fixed, Normal, Prior
from exo_lib.orbits.reading import read_observations
from exo_lib.tables import TableSource

#: A Gaussian prior's mean and standard deviation. A deviation of zero fixes the value.
Estimate = tuple[float, float]

MAX_ROWS = 10_000
MAX_COMPANIONS = 6
MAX_INSTRUMENTS = 20
VELOCITY_FRAMES = ("star", "barycentre")


@dataclass(frozen=True)
class Dataset:
    """The measurements, with the conventions under which a fit reads them."""

    observations: Observations
    proper_motions: ProperMotions | None = None
    tau_epoch: float = TAU_EPOCH
    velocity_frame: str = "star"

    def to_json(self) -> dict[str, Any]:
        """Return the same as plain data, which :meth:`from_json` reads."""
        motions = self.proper_motions and self.proper_motions.to_json()
        return asdict(self) | {"proper_motions": motions}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Dataset":
        """Read what :meth:`to_json` made."""
        tables, motions = content["observations"], content["proper_motions"]

        def columns(kind: str) -> dict[str, np.ndarray]:
            types = {"instrument": str, "companion": int, "polar": bool}
            return {k: np.array(v, types.get(k, float)) for k, v in tables[kind].items()}

        positions = columns("positions")
        positions |= {name: positions[name].reshape(-1, 2) for name in ("value", "error")}
        observations = Observations(
            Positions(**positions),
            Velocities(**columns("companion_velocities")),
            Velocities(**columns("star_velocities")),
            tuple(tables["objects"]),
        )
        motions = motions and ProperMotions.from_json(motions)
        return cls(observations, motions, content["tau_epoch"], content["velocity_frame"])


@dataclass(frozen=True)
class Problem:
    """One posterior: the data, and the parameters with their priors."""

    data: Dataset
    parameters: Parameters


def define_problem(
    data: "TableSource | Observations",
    *,
    mass: Estimate | None = None,
    star_mass: Estimate | None = None,
    parallax: Estimate | None = None,
    priors: Mapping[str, Any] | None = None,
    tau_epoch: float = TAU_EPOCH,
    proper_motions: ProperMotions | None = None,
    velocity_frame: str = "star",
    calibrate: bool = False,
    reference_instrument: str | None = None,
) -> Problem:
    """Read the data and check everything that a fit will need.

    Args:
        data: A table of observations, or what :func:`read_observations` made of one.
        mass: The system's total mass and its error, in solar masses.
        star_mass: The star's mass and its error, in place of ``mass``, to fit the companions'.
        parallax: The parallax and its error, in mas.
        priors: Priors by parameter, such as ``"ecc"``, ``"ecc.2"`` or ``"jitter.HARPS"``: NumPyro
            distributions, or numbers to fix. Angles are in radians. A prior for ``mtot``, ``m0`` or
            ``plx`` replaces the Gaussian above.
        tau_epoch: The date (MJD) from which ``tau`` counts.
        proper_motions: The star's Hipparcos and Gaia proper motions, from :func:`read_hgca`.
        velocity_frame: Whether companions' velocities are from the ``star`` or the ``barycentre``.
        calibrate: Fit a north offset, a plate scale and a jitter for each imaging instrument.
        reference_instrument: The one that the others are calibrated against. By default it is
            the one with the most positions.
    """
    estimates = {"mtot": mass, "m0": star_mass, "plx": parallax}
    chosen = {
        name: _gaussian(name, given) for name, given in estimates.items() if given is not None
    }
    chosen |= priors or {}
    if ("mtot" in chosen) == ("m0" in chosen):
        raise InputError("Give either the system's mass or the star's mass, with its error.")
    if "plx" not in chosen:
        raise InputError("Give the parallax in mas, with its error.")
    if velocity_frame not in VELOCITY_FRAMES:
        raise InputError(f"velocity_frame is {velocity_frame!r}. Give 'star' or 'barycentre'.")
    if not abs(tau_epoch) < 1e6:
        raise InputError(f"tau_epoch is {tau_epoch}. Give a Modified Julian Date, such as 58849.")
    if not isinstance(data, Observations):
        rough = mass or star_mass
        data = read_observations(data, mass=rough and rough[0], parallax=parallax and parallax[0])  # type: ignore[arg-type]
    dataset = Dataset(data, proper_motions, float(tau_epoch), velocity_frame)
    if "m0" not in chosen:
        _check_needs_no_masses(dataset)
    parameters = list_parameters(data, chosen, _reference(data, calibrate, reference_instrument))
    _check_size(data, parameters)
    return Problem(dataset, parameters)


def _gaussian(name: str, estimate: Estimate) -> Prior:
    what = {"mtot": "mass", "m0": "star's mass", "plx": "parallax"}[name]
    try:
        value, error = map(float, estimate)
    except (TypeError, ValueError):
        raise InputError(f"Give the {what} as two numbers: its value and its error.") from None
    if not (0 < value < math.inf and 0 <= error < math.inf):
        raise InputError(
            f"The {what} is {value:g} +/- {error:g}. It must be above zero, "
            "with an error of zero or more."
        )
    return Normal.of(value, error) if error else Fixed(value)


def _check_needs_no_masses(data: Dataset) -> None:
    needs = {
        "The star's velocities (object 0)": len(data.observations.star_velocities),
        "The star's proper motions": data.proper_motions,
        "Velocities from the barycentre": data.velocity_frame == "barycentre",
    }
    for what in filter(needs.get, needs):
        raise InputError(
            f"{what} depend on the companion's own mass. Give the star's mass (--star-mass) "
            "in place of the system's."
        )


def _reference(observations: Observations, calibrate: bool, chosen: str | None) -> str | None:
    if not calibrate:
        if chosen is not None:
            raise InputError("reference_instrument is set, but calibration (--calibrate) is off.")
        return None
    counts = Counter(observations.positions.instrument.tolist())
    if not counts:
        raise InputError("There are no positions to calibrate. Leave out --calibrate.")
    if chosen is not None and chosen not in counts:
        raise InputError(f"reference_instrument is {chosen!r}. Give one of {', '.join(counts)}.")
    return chosen or counts.most_common(1)[0][0]


def _check_size(observations: Observations, parameters: Parameters) -> None:
    kinds = observations.positions, observations.companion_velocities, observations.star_velocities
    for what, count, limit in (
        ("measurements", sum(map(len, kinds)), MAX_ROWS),
        ("companions", len(observations.objects), MAX_COMPANIONS),
        ("instruments with parameters", len(parameters.labels["instrument"]), MAX_INSTRUMENTS),
    ):
        if count > limit:
            raise InputError(f"The table has {count:,} {what}. A fit takes at most {limit:,}.")
    if all(isinstance(prior, Fixed) for prior in parameters.priors.values()):
        raise InputError("Every parameter is fixed, so there is nothing to fit. Free at least one.")
