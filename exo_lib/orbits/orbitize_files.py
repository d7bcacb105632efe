"""orbitize!'s HDF5 results: written for it to load and plot, and read for predictions."""

import logging
import os
from dataclasses import replace
from typing import Any

import numpy as np

from exo_lib import __version__
from exo_lib.errors import InputError
from exo_lib.orbits.constants import PERIOD_DAYS, YEAR
from exo_lib.orbits.draws import OrbitDraws
from exo_lib.orbits.observations import Observations, Positions, Velocities
from exo_lib.orbits.parameters import ELEMENTS, KINDS, Key
from exo_lib.orbits.problem import Dataset
from exo_lib.orbits.result import OrbitFit
from exo_lib.output import new_file

_log = logging.getLogger(__name__)

MAX_NUMBERS = 20_000_000
"""A larger posterior is thinned evenly as it is read."""

_NUMERIC = ("epoch", "object", "quant1", "quant1_err", "quant2", "quant2_err", "quant12_corr")


def write_orbitize(fit: OrbitFit, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write a fit as ``orbitize.results.Results().load_results(path)`` reads it."""
    import h5py

    draws = OrbitDraws.from_fit(fit)
    table = _data_table(draws)
    orbital, masses = _layout(len(draws.objects), draws.has_masses)
    columns = [draws.values[key] for key in orbital]
    if len(draws.data.observations.star_velocities):
        columns += _spectrograph_columns(fit, table)
    columns += [draws.values[key] for key in masses]
    if "north_offset" in fit.result.draws or draws.data.proper_motions is not None:
        _log.warning(
            "The file has no place for calibrations or proper motions; the orbits keep them."
        )
    mass, parallax = (fit.summary["settings"]["priors"][name] for name in (masses[-1][0], "plx"))
    marked = "" if fit.converged else f" ({draws.status})"
    attributes = {
        "sampler_name": f"exo-lib {fit.summary['method']}{marked}",
        "version_number": f"exo-lib {__version__}",
        "exo_lib_status": draws.status,
        "num_secondary_bodies": len(draws.objects),
        "tau_ref_epoch": draws.data.tau_epoch,
        "fitting_basis": "Standard",
        "fit_secondary_mass": draws.has_masses,
        "restrict_angle_ranges": False,
        "use_rebound": False,
        "ln_evidence": fit.summary["log_evidence"],
        "ln_evidence_err": fit.summary["log_evidence_error"],
    }
    attributes["stellar_or_system_mass"], attributes["mass_err"] = _gaussian(mass, columns[-1])
    attributes["plx"], attributes["plx_err"] = _gaussian(parallax, draws.values["plx", 0])
    with new_file(path, overwrite) as temporary, h5py.File(temporary, "w") as file:
        file.attrs.update({name: value for name, value in attributes.items() if value is not None})
        file["post"], file["lnlike"] = np.column_stack(columns), fit.result.log_likelihood.ravel()
        file["data"] = table


def read_orbitize(path: str | os.PathLike[str]) -> OrbitDraws:
    """Read results in orbitize!'s Standard or Period basis. Their convergence is not checked."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            attributes, post = dict(file.attrs), file["post"]
            post = np.asarray(post[:: post.size // MAX_NUMBERS + 1], float)
            table = file["data"][:1_000_000] if "data" in file else None
        count = int(attributes.get("num_secondary_bodies", 1))
        values = _values(post, count, attributes, path)
        tau_epoch = float(attributes.get("tau_ref_epoch", 0))
        observations = _observations(table, count)
    except InputError:
        raise
    except Exception as error:  # HDF5 raises many kinds for a damaged file
        raise InputError(
            f"{path} is not an orbitize! results file, or is damaged ({error}). "
            "Give such a file, or the folder that a fit wrote."
        ) from None
    if "tau_ref_epoch" not in attributes:
        _log.warning("%s has no tau_ref_epoch, so tau counts from MJD 0, as in orbitize!.", path)
    if attributes.get("use_rebound"):
        _log.warning("%s was fitted with N-body orbits. Predictions here are Keplerian.", path)
    moving = observations.companion_velocities.companion
    frame = "barycentre" if ("m0", 0) in values and len(moving) else "star"
    signed = range(count) if len(observations.star_velocities) else moving
    mirrored = tuple(index + 1 for index in range(count) if index not in signed)
    status = str(attributes.get("exo_lib_status", "unchecked"))
    return OrbitDraws(values, Dataset(observations, None, tau_epoch, frame), status, mirrored)


def _layout(count: int, has_masses: bool) -> tuple[list[Key], list[Key]]:
    """The first and the last columns of ``post``. Instruments and proper motions lie between."""
    orbital = [(name, index) for index in range(count) for name in ELEMENTS] + [("plx", 0)]
    masses = [("mass", index) for index in range(count)] + [("m0", 0)]
    return orbital, masses if has_masses else [("mtot", 0)]


def _gaussian(prior: dict[str, Any], draws: np.ndarray) -> tuple[float, float]:
    """The file holds only Gaussian priors. Any other is stood in for by the posterior's moments."""
    if prior["kind"] == "Normal":
        return prior["mean"], prior["sd"]
    return float(np.median(draws)), float(np.std(draws - draws[0]))


def _data_table(draws: OrbitDraws) -> np.ndarray:
    """orbitize! mixes up kinds of data that share an instrument, so each gets its own name."""
    observations = draws.data.observations
    positions, star = observations.positions, observations.star_velocities
    companions = observations.companion_velocities
    if len(companions) and draws.has_masses and draws.data.velocity_frame == "star":
        _log.warning(
            "Companions' velocities are written from the barycentre, as orbitize! expects."
        )
        shares = [draws.share(k) for k in range(len(draws.objects))]
        scale = 1 - np.median(shares, axis=1)[companions.companion]
        companions = replace(
            companions, value=companions.value * scale, error=companions.error * scale
        )
    rows: list[tuple] = []
    taken: set[str] = set()
    for group, suffix in ((star, ""), (companions, " companion"), (positions, " imaging")):
        names = [name + suffix * (name in taken) for name in group.instrument.tolist()]
        taken |= set(names)
        if isinstance(group, Positions):
            (one, two), (error, other) = group.value.T, group.error.T
            correlation = np.where(group.correlation == 0, np.nan, group.correlation)
            numbers, kinds = (
                (one, error, two, other, correlation),
                np.where(group.polar, "seppa", "radec"),
            )
        else:
            gap = np.full(len(group), np.nan)
            numbers, kinds = (group.value, group.error, gap, gap, gap), np.full(len(group), "rv")
        encoded = [name.encode() for name in names]
        rows += zip(group.epoch, group.companion + 1, *numbers, kinds, encoded, strict=True)
    fields = [(name, "<i8" if name == "object" else "<f8") for name in _NUMERIC]
    width = max(20, *(len(row[-1]) for row in rows))
    return np.array(rows, [*fields, ("quant_type", "S5"), ("instrument", f"S{width}")])


def _spectrograph_columns(fit: OrbitFit, table: np.ndarray) -> list[np.ndarray]:
    """An offset and a jitter for each instrument with velocities, in sorted order."""
    count, columns = fit.result.log_likelihood.size, []
    measured = set(fit.data.observations.star_velocities.instrument.tolist())
    for name in sorted(
        {name.decode() for name in table["instrument"][table["quant_type"] == b"rv"]}
    ):
        for variable in ("gamma", "jitter"):
            if name in measured:
                index = fit.instruments.index(name)
                columns.append(fit.result.draws[variable][..., index].ravel())
            else:
                columns.append(np.zeros(count))
    return columns


def _values(post: np.ndarray, count: int, attributes: dict, path: object) -> dict[Key, np.ndarray]:
    basis = str(attributes.get("fitting_basis", "Standard"))
    if basis not in ("Standard", "Period"):
        raise InputError(f"{path} is in the {basis} basis. Save it in Standard or Period.")
    has_masses = bool(attributes.get("fit_secondary_mass", False))
    if post.ndim != 2 or not len(post) or not 0 < count < post.shape[1]:
        raise ValueError(f"its draws have shape {post.shape}")
    orbital, masses = _layout(count, has_masses)
    between = post.shape[1] - len(orbital) - len(masses)
    if between < 0 or between % 2 or (between not in (0, 4) and not has_masses):
        raise ValueError(f"{post.shape[1]} columns do not suit its {count} companions")
    values = dict(zip(orbital, post.T, strict=False))
    values |= dict(zip(masses, post.T[-len(masses) :], strict=True))
    for (name, index), column in values.items():
        positive = name in ("sma", "plx", "mtot", "m0")
        low, high = (-np.inf, np.inf) if name == "inc" else KINDS[name][1:3]
        if not np.all((column >= low) & (column < high) & ((column > 0) | (not positive))):
            raise ValueError(f"some draws of {name} in its orbit {index + 1} are impossible")
    for index in range(count if basis == "Period" else 0):
        mass = values["m0", 0] + values["mass", index] if has_masses else values["mtot", 0]
        values["sma", index] = np.cbrt(mass * (values["sma", index] * YEAR / PERIOD_DAYS) ** 2)
    return values


def _observations(table: np.ndarray | None, count: int) -> Observations:
    """The rows that a figure can show: companions' positions, and velocities."""
    if table is None:
        table = np.zeros(0, [(name, float) for name in (*_NUMERIC, "quant_type", "instrument")])
    kind, names = (np.char.decode(table[name].astype("S")) for name in ("quant_type", "instrument"))
    epoch, companion = table["epoch"].astype(float), table["object"].astype(int) - 1
    value, error = (
        np.column_stack([table[f"quant1{end}"], table[f"quant2{end}"]]) for end in ("", "_err")
    )
    correlation = np.nan_to_num(table["quant12_corr"])
    positions = Positions(epoch, names, companion, kind == "seppa", value, error, correlation)
    velocities = Velocities(epoch, names, companion, value[:, 0], error[:, 0])
    return Observations(
        positions.select(np.isin(kind, ["seppa", "radec"]) & (companion >= 0)),
        velocities.select((kind == "rv") & (companion >= 0)),
        velocities.select((kind == "rv") & (companion < 0)),
        tuple(range(1, count + 1)),
    )
