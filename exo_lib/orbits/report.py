"""A fit as an astronomer reads it: in degrees, years and Jupiter masses, with its caveats."""

import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from exo_lib.orbits.constants import JUPITER, PERIOD_DAYS, YEAR
from exo_lib.orbits.parameters import CYCLES, KINDS, TURN, Key
from exo_lib.orbits.variables import DERIVED, mutual_inclination

if TYPE_CHECKING:
    from exo_lib.orbits.result import OrbitFit

_LEVELS = (0.158655, 0.5, 0.841345)
_ENOUGH_DRAWS = 100_000


class Quantity(NamedTuple):
    """Draws of one quantity for display. ``name`` is its variable; ``label`` adds whose it is."""

    name: str
    label: str
    unit: str
    draws: np.ndarray


def periods(values: dict[Key, np.ndarray]) -> list[np.ndarray]:
    """Return each companion's period in years."""
    from exo_lib.orbits.system import enclosed_masses

    sizes = [values[key] for key in sorted(values) if key[0] == "sma"]
    pairs = zip(sizes, enclosed_masses(values, sizes), strict=True)
    return [PERIOD_DAYS / YEAR * np.sqrt(size**3 / mass) for size, mass in pairs]


def _centred(values: np.ndarray, period: float) -> np.ndarray:
    """Shift cyclic values by whole periods to lie around their circular mean."""
    angles = values[:: max(1, len(values) // 2000)] * TURN / period
    centre = np.angle(np.exp(1j * angles).mean()) % TURN * period / TURN
    return values - period * np.round((values - centre) / period)


def quantities(fit: "OrbitFit", count: int | None = _ENOUGH_DRAWS) -> list[Quantity]:
    """Return the draws in display units. Angles do not wrap, and mirror images are folded."""
    values, objects = fit.values(count), fit.observations.objects
    mirrored = fit.summary.get("mirrored", ())
    for k, period in enumerate(periods(values)):
        values["period", k] = period
        if objects[k] in mirrored:
            shift = _centred(values["pan", k], math.pi) - values["pan", k]
            values |= {(name, k): values[name, k] + shift for name in ("aop", "pan")}
        if ("mass", k) in values and k not in fit.observations.positions.companion:
            values["msini", k] = values["mass", k] * np.sin(values["inc", k])
    labels: dict[Any, Any] = fit.result.coords
    for index, (a, b) in enumerate(itertools.combinations(range(len(objects)), 2)):
        turn = values["pan", a] - values["pan", b]
        if {objects[a], objects[b]} & set(mirrored) and np.median(np.cos(turn)) < 0:
            turn += math.pi
        values["mutual_inclination", index] = mutual_inclination(
            values["inc", a], values["inc", b], turn
        )
    kinds = {"period": ("yr", "companion")} | {k: (v.unit, v.dimension) for k, v in KINDS.items()}
    kinds |= DERIVED
    order = list(kinds)
    shown = []
    for name, index in sorted(values, key=lambda key: (order.index(key[0]), key[1])):
        draws, (unit, dimension) = values[name, index], kinds[name]
        draws = _centred(draws, CYCLES[name]) if name in CYCLES else draws
        if unit == "rad":
            draws, unit = np.degrees(draws), "deg"
        elif name in ("mass", "msini"):
            draws, unit = draws / JUPITER, "Mjup"
        label = f"{name}.{labels[dimension][index]}" if dimension in labels else name
        shown.append(Quantity(name, label, unit, draws))
    return shown


def summarise(fit: "OrbitFit") -> list[dict[str, Any]]:
    """Return a row for each quantity: its unit, median, and the ends of its 68% interval."""
    rows = []
    for quantity in quantities(fit):
        low, median, high = np.quantile(quantity.draws, _LEVELS).tolist()
        names = {"parameter": quantity.label, "unit": quantity.unit}
        rows.append(names | {"median": median, "low": low, "high": high})
    return rows


def _format_row(parameter: str, unit: str, median: float, low: float, high: float) -> list[str]:
    error = min(median - low, high - median)
    if error <= 1e-12 * abs(median):
        return [parameter, f"{median:.6g}", "fixed" if low == high else "", "", unit]
    digits = max(0, 1 - math.floor(math.log10(error)))
    numbers = f"{median:.{digits}f}", f"-{median - low:.{digits}f}", f"+{high - median:.{digits}f}"
    return [parameter, *numbers, unit]


def verdict(summary: dict[str, Any]) -> str:
    """Return one line on whether the draws can be trusted."""
    if summary["converged"] is None:
        return f"APPROXIMATE: these draws ({summary['method']}) were not tested for convergence."
    r_hat = summary["r_hat"] or math.inf
    figures = f"R-hat {r_hat:.3f}, effective sample size {summary['ess']:,.0f}"
    if summary["converged"]:
        return f"Converged: {figures}, in {summary['seconds']:.1f} s."
    return f"NOT CONVERGED: {figures}. Do not use these numbers; raise --max-seconds."


def format_report(fit: "OrbitFit") -> str:
    """Return the table of medians and 68% intervals, the evidence, the notes and the verdict."""
    summary = fit.summary
    rows = [["parameter", "median", "68%", "", "unit"]]
    rows += [_format_row(**row) for row in summarise(fit)]
    widths = [max(len(row[column]) for row in rows) for column in range(4)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:4], widths[1:]), row[4]]).rstrip()
        for row in rows
    ]
    lines += ["", *summary.get("notes", ())]
    if summary["converged"] and summary["log_evidence"] is not None:
        error = max(summary["log_evidence_error"], 0.001)
        lines.append(f"Log evidence {summary['log_evidence']:.3f} +/- {error:.3f}.")
    return "\n".join([*lines, verdict(summary)])
