"""Where companions will be, and on which date a measurement would teach most."""

import logging
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from exo_lib.errors import InputError
from exo_lib.orbits.dates import mjd_to_iso, read_dates
from exo_lib.orbits.draws import OrbitDraws
from exo_lib.orbits.orbitize_files import read_orbitize
from exo_lib.orbits.result import OrbitFit
from exo_lib.orbits.sky import near, to_polar

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger(__name__)

#: A fit, its folder, an orbitize! results file, or draws.
OrbitSource: TypeAlias = OrbitFit | OrbitDraws | str | os.PathLike[str]

MAX_DATES = 10_000
_PREDICTION_DRAWS, _RANKING_DRAWS, _DATES_AT_ONCE, _CANDIDATES = 8192, 2048, 64, 120
_QUANTILES = {"": 0.5, "_low": 0.16, "_high": 0.84, "_low95": 0.025, "_high95": 0.975}


def load_orbits(source: OrbitSource) -> OrbitDraws:
    """The draws of a fit, of the folder that it wrote, or of an orbitize! results file."""
    if isinstance(source, OrbitDraws):
        return source
    if isinstance(source, OrbitFit):
        return OrbitDraws.from_fit(source)
    if Path(source).is_file():
        return read_orbitize(source)
    return OrbitDraws.from_fit(OrbitFit.load(Path(source)))


def predict(
    source: OrbitSource, dates: Iterable[object] | str | float, *, date_format: str | None = None
) -> "pd.DataFrame":
    """Each companion's position and velocity on each date, with the posterior's uncertainty.

    The quantities are ``raoff``, ``decoff`` and ``sep`` (mas), ``pa`` (degrees), ``rv`` and its
    size ``rv_abs`` (km/s) and, where masses were fitted, ``star_rv`` about the barycentre. A
    quantity's own column is the median. ``_err`` is the standard deviation, ``_low`` and ``_high``
    bound 68% of the draws, and ``_low95`` and ``_high95`` bound 95%. Where ``rv_sign_known``
    is false, ``rv`` has two equal modes of opposite sign: use ``rv_abs``.
    """
    import pandas as pd

    epochs = read_dates(dates, date_format)
    _check_count(len(epochs))
    draws = _checked(source).thinned(_PREDICTION_DRAWS)
    parts = []
    for block, motion in _in_blocks(draws, epochs):
        star = _summary("star_rv", motion["star_rv"]) if draws.has_masses else {}
        own = [
            pd.DataFrame(_labels(block, number) | _describe(*arrays) | star)
            for number, *arrays in zip(
                draws.objects, motion["ra"], motion["dec"], motion["rv"], strict=True
            )
        ]
        parts.append(pd.concat(own).sort_index(kind="stable"))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(rv_sign_known=~table.object.isin(draws.mirrored), posterior=draws.status)


def rank_dates(
    source: OrbitSource,
    start: object,
    end: object,
    precision: float,
    *,
    measure: str = "position",
    step: float | None = None,
    min_separation: float = 0.0,
    date_format: str | None = None,
) -> "pd.DataFrame":
    """Dates in order of what one measurement of a companion would teach, best first.

    Args:
        source: A fit, its folder, or an orbitize! results file.
        start: The first date to consider.
        end: The last.
        precision: The measurement's error: mas in each coordinate, or km/s.
        measure: The companion's ``position`` or its ``velocity``.
        step: Days between the dates. By default whole days that give about 120 dates, and more
            if the period is short.
        min_separation: Leave out dates on which over 16% of the draws are closer in, in mas.
        date_format: How ``start`` and ``end`` are written, if that is ambiguous.

    Returns:
        ``bits``, the expected information gain, with the median ``sep`` and ``pa`` and the
        prediction's ``spread`` (its root mean square scatter), for each date and companion.
    """
    import pandas as pd

    from exo_lib.orbits.information import expected_information

    if measure not in ("position", "velocity"):
        raise InputError(f"measure is {measure!r}. Give 'position' or 'velocity'.")
    if not (0 < precision < math.inf and (step is None or step > 0)):
        raise InputError("The precision, and the step between dates, must be above zero.")
    first, last = read_dates([start, end], date_format)
    draws = _checked(source).thinned(_RANKING_DRAWS)
    if len(draws) < 100:
        raise InputError(f"Ranking needs 100 draws or more, and there are {len(draws)}.")
    parts = []
    for block, motion in _in_blocks(draws, _candidates(first, last, step, draws)):
        for index, number in enumerate(draws.objects):
            place = np.stack([motion["ra"][index], motion["dec"][index]], axis=-1)
            speed = motion["rv"][index][..., None]
            predicted = place if measure == "position" else speed
            separation, angle = _polar(*place.transpose(2, 0, 1))
            columns = {
                "bits": expected_information(predicted, precision),
                "spread": np.sqrt(predicted.var(axis=1).sum(axis=-1)),
                "sep": np.median(separation, axis=1),
                "pa": np.median(angle, axis=1),
            }
            visible = np.quantile(separation, 0.16, axis=1) >= min_separation
            parts.append(pd.DataFrame(_labels(block, number) | columns)[visible])
    ranking = pd.concat(parts).sort_values("bits", ascending=False, kind="stable")
    if ranking.empty:
        raise InputError(f"No companion is surely beyond {min_separation:g} mas on those dates.")
    return ranking.reset_index(drop=True).assign(measure=measure, posterior=draws.status)


def _checked(source: OrbitSource) -> OrbitDraws:
    draws = load_orbits(source)
    if draws.status == "unchecked":
        _log.info("These draws are another program's. Their convergence has not been checked.")
    elif draws.status != "converged":
        _log.warning("The posterior is %s, and so is what follows from it.", draws.status)
    imaged = set(draws.data.observations.positions.companion.tolist())
    for index, number in enumerate(draws.objects):
        if index not in imaged and draws.status != "unchecked":
            _log.warning("Object %d has no positions: its direction is the prior's.", number)
    return draws


def _check_count(dates: float) -> None:
    if dates > MAX_DATES:
        raise InputError(f"{dates:,.0f} dates are over the limit of {MAX_DATES:,}. Ask for fewer.")


def _candidates(first: float, last: float, step: float | None, draws: OrbitDraws) -> np.ndarray:
    if last <= first:
        raise InputError(f"The range ends ({mjd_to_iso(last)}) no later than it starts. Swap them.")
    if step is None:
        period = min(np.median(draws.period(index)) for index in range(len(draws.objects)))
        step = max(min((last - first) / _CANDIDATES, period / 20), (last - first) / 2000)
        step = max(round(step), 1) if period > 20 and last - first > 2 else step
    _check_count((last - first) / step)
    return np.append(np.arange(first, last - 1e-6, step), last)


def _in_blocks(draws: OrbitDraws, epochs: np.ndarray) -> Iterator[tuple[np.ndarray, dict]]:
    for start in range(0, len(epochs), _DATES_AT_ONCE):
        block = epochs[start : start + _DATES_AT_ONCE]
        yield block, draws.predict(block)


def _labels(epochs: np.ndarray, number: int) -> dict[str, object]:
    return {"date": [mjd_to_iso(epoch) for epoch in epochs], "mjd": epochs, "object": number}


def _polar(east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Separations, and angles that run on through north around a median from 0 to 360."""
    separation, angle = to_polar(east, north)
    mean = to_polar((east / separation).mean(axis=1), (north / separation).mean(axis=1))[1]
    angle = near(angle, mean[:, None])
    return separation, angle - 360 * np.floor(np.median(angle, axis=1, keepdims=True) / 360)


def _describe(east: np.ndarray, north: np.ndarray, velocity: np.ndarray) -> dict[str, np.ndarray]:
    separation, angle = _polar(east, north)
    x, y = (each - each.mean(axis=1, keepdims=True) for each in (east, north))
    correlation = (x * y).mean(axis=1) / np.maximum(x.std(axis=1) * y.std(axis=1), 1e-300)
    return (
        _summary("raoff", east)
        | _summary("decoff", north)
        | {"radec_corr": correlation}
        | _summary("sep", separation)
        | _summary("pa", angle)
        | _summary("rv", velocity)
        | _summary("rv_abs", np.abs(velocity))
    )


def _summary(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    quantiles = np.quantile(np.sort(values, axis=1), list(_QUANTILES.values()), axis=1)
    named = {name + end: value for end, value in zip(_QUANTILES, quantiles, strict=True)}
    return {name: named[name], f"{name}_err": values.std(axis=1)} | named
