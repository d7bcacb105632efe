"""Simulated systems whose truths come from the priors that they are fitted with.

Epochs and errors are chosen without looking at the truth. Positions come from SciPy's root finder
and the textbook formulas, and share no code with the fitter.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import newton

from exo_lib.orbits.priors import LogUniform, Normal, Uniform

ELEMENTS = ("sma", "ecc", "inc", "aop", "pan", "tau")


class Simulation(NamedTuple):
    """A table, the keywords that fit it, and the true values by variable."""

    table: pd.DataFrame
    model: dict[str, Any]
    truth: dict[str, Any]


def kepler(epoch: np.ndarray, orbit: dict[str, float], mass: float) -> np.ndarray:
    """Return east and north in au, and the radial velocity in km/s."""
    sma, ecc, inc, aop, pan, tau = (orbit[name] for name in ELEMENTS)
    mean = 2 * np.pi * (((epoch - 58849) / (365.2568984 * np.sqrt(sma**3 / mass)) - tau) % 1)
    anomaly = np.array(
        [
            newton(
                lambda x, m=m: x - ecc * np.sin(x) - m,
                np.pi,
                lambda x: 1 - ecc * np.cos(x),
                maxiter=200,
            )
            for m in mean
        ]
    )
    u = aop + 2 * np.arctan(np.sqrt((1 + ecc) / (1 - ecc)) * np.tan(anomaly / 2))
    radius = sma * (1 - ecc * np.cos(anomaly))
    speed = 29.78469183 * np.sqrt(mass / (sma * (1 - ecc**2))) * np.sin(inc)
    return np.array(
        [
            radius * (np.cos(u) * np.sin(pan) + np.sin(u) * np.cos(pan) * np.cos(inc)),
            radius * (np.cos(u) * np.cos(pan) - np.sin(u) * np.sin(pan) * np.cos(inc)),
            speed * (np.cos(u) + ecc * np.cos(aop)),
        ]
    )


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _orbit(
    rng: np.random.Generator, sizes: tuple[float, float], top: float = 1
) -> dict[str, float]:
    angles = np.arccos(rng.uniform(-1, 1)), *rng.uniform(0, 2 * np.pi, 2)
    values = _log_uniform(rng, *sizes), rng.uniform(0, top), *angles, rng.random()
    return dict(zip(ELEMENTS, values, strict=True))


def _epochs(rng: np.random.Generator, count: int, years: float) -> np.ndarray:
    return 60000 - 365.25 * years * np.append([0, 1], rng.random(count - 2))


def _positions(
    rng: np.random.Generator, epoch: np.ndarray, offsets: np.ndarray, error: float, number: int = 1
) -> pd.DataFrame:
    errors = error * rng.uniform(0.7, 1.5, offsets.shape)
    ra, dec = rng.normal(offsets, errors)
    columns = {"raoff": ra, "raoff_err": errors[0], "decoff": dec, "decoff_err": errors[1]}
    return pd.DataFrame({"epoch": epoch, "object": number, **columns})


def single(rng: np.random.Generator, epochs: int | None = None) -> Simulation:
    """A companion at 2 to 200 au: 2 to 60 positions over 0.3 to 30 years, to 0.1 to 10 mas."""
    mass, parallax = (rng.uniform(0.8, 2), 0.08), (rng.uniform(20, 60), 0.2)
    truth = _orbit(rng, (2, 200)) | {"mtot": rng.normal(*mass), "plx": rng.normal(*parallax)}
    epoch = _epochs(rng, epochs or int(_log_uniform(rng, 2, 61)), _log_uniform(rng, 0.3, 30))
    offsets = truth["plx"] * kepler(epoch, truth, truth["mtot"])[:2]
    table = _positions(rng, epoch, offsets, _log_uniform(rng, 0.1, 10))
    model = {"mass": mass, "parallax": parallax, "priors": {"sma": LogUniform(2, 200)}}
    return Simulation(table, model, truth)


def joint(rng: np.random.Generator) -> Simulation:
    """A brown dwarf at 4 to 30 au: 6 positions, and 30 of the star's velocities with a jitter."""
    truth = _orbit(rng, (4, 30), 0.8) | {"m0": rng.normal(1, 0.05), "plx": rng.normal(40, 0.1)}
    truth |= {"mass": _log_uniform(rng, 0.01, 0.1), "jitter": _log_uniform(rng, 0.001, 0.02)}
    truth["gamma"], total = rng.normal(0, 20), truth["m0"] + truth["mass"]
    imaged, measured = _epochs(rng, 6, 6), _epochs(rng, 30, 20)
    positions = _positions(rng, imaged, truth["plx"] * kepler(imaged, truth, total)[:2], 3)
    velocity = truth["gamma"] - truth["mass"] / total * kepler(measured, truth, total)[2]
    velocity = rng.normal(velocity, np.hypot(0.004, truth["jitter"]))
    velocities = pd.DataFrame({"epoch": measured, "object": 0, "rv": velocity, "rv_err": 0.004})
    priors = {"sma": LogUniform(4, 30), "ecc": Uniform(0, 0.8), "mass": LogUniform(0.01, 0.1)}
    priors |= {"jitter": LogUniform(0.001, 0.02), "gamma": Normal.of(0, 20)}
    model = {"star_mass": (1, 0.05), "parallax": (40, 0.1), "priors": priors}
    return Simulation(pd.concat([positions, velocities]), model, truth)


def two_planets(rng: np.random.Generator) -> Simulation:
    """Planets at 3 to 6 and 10 to 30 au, each with 10 positions over 8 years good to 0.5 mas."""
    sizes = (3, 6), (10, 30)
    orbits = [_orbit(rng, each, 0.5) | {"mass": _log_uniform(rng, 0.002, 0.02)} for each in sizes]
    star, parallax = rng.normal(1.5, 0.05), rng.normal(50, 0.1)
    masses = star + np.cumsum([orbit["mass"] for orbit in orbits])
    tables = []
    for index, orbit in enumerate(orbits):
        epoch = _epochs(rng, 10, 8)
        pull = index * orbits[0]["mass"] / masses[0] * kepler(epoch, orbits[0], masses[0])
        offsets = parallax * (kepler(epoch, orbit, masses[index]) + pull)[:2]
        tables.append(_positions(rng, epoch, offsets, 0.5, index + 1))
    priors = {f"sma.{index + 1}": LogUniform(*each) for index, each in enumerate(sizes)}
    priors |= {"ecc": Uniform(0, 0.5), "mass": LogUniform(0.002, 0.02)}
    truth = {name: [orbit[name] for orbit in orbits] for name in orbits[0]}
    model = {"star_mass": (1.5, 0.05), "parallax": (50, 0.1), "priors": priors}
    return Simulation(pd.concat(tables), model, truth | {"m0": star, "plx": parallax})


KINDS = {"single": single, "joint": joint, "two_planets": two_planets}
