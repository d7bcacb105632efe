"""SBDART (Ricchiazzi et al. 1998) as a simulator: 22 parameters of a cloudy planet to 20 albedos.

SBDART comes with ``atmosrt``, the optional ``sbdart`` extra. It is under the GPL, and is only ever
run here as a separate process.
"""

import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from exo_lib.errors import InputError

BOUNDS = {
    "solar_zenith_deg": (0.0, 75.0),
    "log10_pressure_bar": (-0.5, 0.5),
    "log10_h2o_g_cm2": (-2.0, 0.8),
    "h2o_scale_height_km": (1.0, 4.0),
    "log10_o3_atm_cm": (-2.0, 0.0),
    "log10_o2_ppm": (3.0, 5.5),
    "log10_co2_ppm": (2.0, 5.0),
    "log10_ch4_ppm": (0.0, 3.5),
    "log10_n2o_ppm": (-1.0, 2.0),
    "snow_fraction": (0.0, 1.0),
    "land_fraction": (0.0, 1.0),
    "vegetation_fraction": (0.0, 1.0),
    "log10_water_cloud_tau": (-1.0, 1.5),
    "water_cloud_radius_um": (5.0, 25.0),
    "water_cloud_base_km": (1.0, 6.0),
    "log10_ice_cloud_tau": (-2.0, 0.5),
    "ice_cloud_radius_um": (15.0, 100.0),
    "log10_aerosol_tau": (-2.0, 0.3),
    "aerosol_ssa": (0.7, 0.99),
    "aerosol_asymmetry": (0.5, 0.8),
    "aerosol_angstrom": (0.0, 2.0),
    "log10_volcanic_tau": (-2.5, -0.3),
}
"""Each parameter's range in the project's tables."""

BIN_EDGES = np.geomspace(0.35, 2.5, 21)
"""In micron."""

BIN_NAMES = [f"bin_{centre:.4f}" for centre in np.sqrt(BIN_EDGES[1:] * BIN_EDGES[:-1])]

_SAMPLES = 8 * len(BIN_NAMES)
_TIMEOUT = 120


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Refuse names that SBDART does not have, and any use of it if it is not installed."""
    if unknown := parameters.keys() - BOUNDS.keys():
        raise InputError(
            f"SBDART has no parameter {', '.join(sorted(unknown))}. Use {', '.join(BOUNDS)}."
        )
    if importlib.util.find_spec("libsbdart") is None:
        raise InputError("SBDART is not installed. Install exo-lib's 'sbdart' extra.")


def simulate(parameters: Mapping[str, float]) -> dict[str, float]:
    """Return the plane albedo at the top of the atmosphere, by ``bin_<micron>`` name.

    A parameter that is left out takes the middle of its range in `BOUNDS`.
    """
    check_parameters(parameters)
    given = {name: parameters.get(name, sum(ends) / 2) for name, ends in BOUNDS.items()}
    # "log10_x" becomes "x".
    linear = {
        name.removeprefix("log10_"): 10**value if name.startswith("log10_") else value
        for name, value in given.items()
    }
    parts = _radiation(linear), _gases(linear), _surface(linear), _clouds(linear), _hazes(linear)
    wavelength, incoming, outgoing = _run({k: v for part in parts for k, v in part.items()})
    # Steps are even in log wavelength, so a sample's width is proportional to its wavelength.
    power = (np.array([outgoing, incoming]) * wavelength).reshape(2, len(BIN_NAMES), -1).sum(axis=2)
    return dict(zip(BIN_NAMES, (power[0] / power[1]).tolist(), strict=True))


def _radiation(p: Mapping[str, float]) -> dict[str, Any]:
    """Four streams of sunlight alone, at the midpoints of even steps in log wavelength."""
    step = np.log(BIN_EDGES[-1] / BIN_EDGES[0]) / _SAMPLES
    first, last = BIN_EDGES[[0, -1]] * np.exp([step / 2, -step / 2])
    shortened = step * (1 - 0.25 / _SAMPLES)  # SBDART rounds the number of steps down
    grid = dict(wlinf=first, wlsup=last, wlinc=-shortened)
    return dict(iout=1, nothrm=1, nstr=4, sza=p["solar_zenith_deg"], **grid)


def _gases(p: Mapping[str, float]) -> dict[str, Any]:
    """The US 1962 atmosphere, rescaled."""
    mixed = {f"x{gas}": p[f"{gas}_ppm"] for gas in ("o2", "co2", "ch4", "n2o")}
    columns = dict(uw=p["h2o_g_cm2"], sclh2o=p["h2o_scale_height_km"], uo3=p["o3_atm_cm"])
    return dict(idatm=6, pbar=1000 * p["pressure_bar"], **columns, **mixed)


def _surface(p: Mapping[str, float]) -> dict[str, Any]:
    """Snow covers a share of everything, land of the rest, and vegetation of the land."""
    bare = 1 - p["snow_fraction"]
    land = bare * p["land_fraction"]
    green = land * p["vegetation_fraction"]
    return dict(isalb=10, sc=[p["snow_fraction"], bare - land, land - green, green])


def _clouds(p: Mapping[str, float]) -> dict[str, Any]:
    """Ice at 10 km, and water split between two of SBDART's 1 km layers so that it moves evenly."""
    layer, above = divmod(p["water_cloud_base_km"], 1)
    depth, radius = p["water_cloud_tau"], p["water_cloud_radius_um"]
    return dict(
        zcloud=[layer, layer + 1, 10],
        tcloud=[depth * (1 - above), depth * above, p["ice_cloud_tau"]],
        nre=[radius, radius, -p["ice_cloud_radius_um"]],  # a negative radius means ice
    )


def _hazes(p: Mapping[str, float]) -> dict[str, Any]:
    """An aerosol near the ground, defined at 0.55 micron, and an aged volcanic one at 20 km."""
    optics = dict(wbaer=p["aerosol_ssa"], gbaer=p["aerosol_asymmetry"], abaer=p["aerosol_angstrom"])
    low = dict(iaer=5, wlbaer=0.55, tbaer=p["aerosol_tau"], **optics)
    return low | dict(jaer=2, zaer=20, taerst=p["volcanic_tau"])


def _run(namelist: Mapping[str, Any]) -> np.ndarray:
    """Return the wavelengths and the downward and upward fluxes at the top of the atmosphere."""
    entries = "".join(
        f" {key}={','.join(format(number, '.9g') for number in np.ravel(value))}\n"
        for key, value in namelist.items()
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "INPUT").write_text(f"&INPUT\n{entries}/\n")
        command = [sys.executable, "-c", "from libsbdart import sbdart; sbdart()"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=_TIMEOUT)
    lines = done.stdout.splitlines()[3:]
    if done.returncode or len(lines) != _SAMPLES:
        raise RuntimeError(f"SBDART gave no spectrum: {(done.stderr + done.stdout)[:400].strip()}")
    fluxes = np.loadtxt(lines, usecols=(0, 2, 3), unpack=True)
    if not np.isfinite(fluxes).all():
        raise RuntimeError("SBDART gave fluxes that are not finite")
    return fluxes
