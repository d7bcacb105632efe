"""A retrieval's prior: uniform over the table's ranges unless set, and within the table's ties."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from exo_lib.errors import InputError
from exo_lib.spectra.design import sobol_points
from exo_lib.spectra.gp.kernel import Array, put_columns
from exo_lib.spectra.simulations import Simulations
from exo_lib.spectra.ties import TOLERANCE, find_ties
from exo_lib.tables import column_key

_LEAST_SHARE = 1e-3
_SHARE_POINTS = 2**16


@dataclasses.dataclass(frozen=True)
class Uniform:
    """A flat prior. A plain ``(low, high)`` means the same."""

    low: float
    high: float


@dataclasses.dataclass(frozen=True)
class LogUniform:
    """A prior that is flat in the logarithm."""

    low: float
    high: float


@dataclasses.dataclass(frozen=True)
class Normal:
    """A Gaussian prior, cut off at the table's range."""

    mean: float
    sd: float


Choice = Uniform | LogUniform | Normal | tuple[float, float] | float


class Prior(NamedTuple):
    """A map from the unit cube to every parameter. It takes NumPy or JAX arrays.

    Each free parameter is ``centre + scale * f(start + width * u)``, where ``f`` does nothing, is
    the exponential, or is the inverse of the normal distribution. The others follow linearly.

    Attributes:
        shapes: ``start``, ``width``, ``centre`` and ``scale``, ``(4, free, 1)``.
        logarithmic: The free parameters whose ``f`` is the exponential.
        normal: Those with a normal prior.
        matrix: From the free parameters to all, ``(parameter, free)``.
        offset: ``(parameter, 1)``.
        limits: Low and high of every parameter, ``(2, parameter, 1)``.
        log_share: The logarithm of the cube's share that keeps tied parameters in their limits.
    """

    shapes: Array
    logarithmic: Array
    normal: Array
    matrix: Array
    offset: Array
    limits: Array
    log_share: Array

    @property
    def dimension(self) -> int:
        """The number of free parameters."""
        return self.matrix.shape[1]

    def __call__(self, unit: Array, special: Any = scipy.special) -> tuple[Array, Array]:
        """Map ``(free, count)`` to ``(parameter, count)``, and say which columns are allowed."""
        xp = unit.__array_namespace__()
        start, width, centre, scale = self.shapes
        along = (start + width * unit).T
        along = put_columns(along, self.logarithmic, xp.exp(along[:, self.logarithmic]))
        quantiles = special.ndtri(xp.clip(along[:, self.normal], 1e-300, 1 - 1e-16))
        free = centre + scale * put_columns(along, self.normal, quantiles).T
        x = self.matrix @ free + self.offset
        low, high = self.limits
        slack = 1e-9 * (high - low) + 1e-14 * xp.abs(high)
        return xp.clip(x, low, high), xp.all((x >= low - slack) & (x <= high + slack), axis=0)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return allowed points of the cube, ``(free, count)``."""
        prior = Prior(*map(np.asarray, self))
        found: list[np.ndarray] = []
        while sum(part.shape[1] for part in found) < count:
            unit = rng.random((prior.dimension, max(count, 4096)))
            found.append(unit[:, prior(unit)[1]])
        return np.hstack(found)[:, :count]


def resolve_priors(
    table: Simulations, given: Mapping[str, Choice]
) -> dict[str, Uniform | LogUniform | Normal | float]:
    """Return a checked prior or fixed value for each of the table's parameters."""
    names = {column_key(name): name for name in table.parameters}
    bounds = dict(zip(table.parameters, table.bounds.tolist(), strict=True))
    chosen: dict[str, Any] = {}
    for written, choice in given.items():
        name = written if written in bounds else names.get(column_key(written))
        if name is None:
            raise InputError(
                f"A prior was given for {written!r}, but the parameters that vary in the model "
                f"are {', '.join(table.parameters)}."
            )
        if name in chosen:
            raise InputError(f"{name} has two priors. Keep one.")
        chosen[name] = _checked(name, choice, *bounds[name])
    return {name: chosen.get(name, Uniform(*bounds[name])) for name in table.parameters}


def build_prior(table: Simulations, priors: Mapping[str, Any]) -> Prior:
    """Join the result of `resolve_priors` and the table's ties into one map."""
    choices = list(priors.values())
    limits = np.array([_limits(c, *ends) for c, ends in zip(choices, table.bounds, strict=True)])
    fixed = np.array([isinstance(choice, float) for choice in choices])
    flat = np.array([isinstance(choice, Uniform) for choice in choices])
    free, matrix, offset = _solve_ties(table, limits, fixed, flat)
    if not free.any():
        raise InputError("Every parameter is fixed, so there is nothing to retrieve. Free one.")
    shapes = np.array([_shape(choices[i], *limits[i]) for i in np.flatnonzero(free)])
    kinds = np.array([type(choice) for choice in choices])[free]
    bent = np.flatnonzero(kinds == LogUniform), np.flatnonzero(kinds == Normal)
    linear = matrix, offset[:, None]
    prior = Prior(shapes.T[..., None], *bent, *linear, limits.T[..., None], np.zeros(()))
    if (free | fixed).all():
        return prior
    share = prior(sobol_points(prior.dimension, _SHARE_POINTS, np.random.default_rng(0)).T)[
        1
    ].mean()
    if share < _LEAST_SHARE:
        raise InputError(
            "The priors leave almost no room for the tie between "
            f"{', '.join(np.array(table.parameters)[find_ties(table).involved])}, such as a fixed "
            "sum. Give those parameters ranges that agree with it."
        )
    return prior._replace(log_share=np.log(share))


def _checked(name: str, choice: Any, low: float, high: float) -> Any:
    if isinstance(choice, tuple | list) and len(choice) == 2:
        choice = Uniform(*choice)
    within = f"within the model's range, {low:.10g} to {high:.10g}"
    if isinstance(choice, numbers.Real):
        choice = float(choice)
        valid, cure = low <= choice <= high, f"Fix it {within}."
    elif isinstance(choice, Uniform | LogUniform):
        valid, cure = low <= choice.low < choice.high <= high, f"Give low, then high, {within}."
        if valid and isinstance(choice, LogUniform):
            valid, cure = choice.low > 0, "A log-uniform prior needs positive limits."
    elif isinstance(choice, Normal):
        valid = 0 < choice.sd < np.inf and low - 4 * choice.sd < choice.mean < high + 4 * choice.sd
        cure = f"Give a positive sd, and a mean near or {within}."
    else:
        valid, cure = False, "Give a number, (low, high), Uniform, LogUniform or Normal."
    if not valid:
        raise InputError(f"The prior of {name} is {choice}. {cure}")
    return choice


def _limits(choice: Any, low: float, high: float) -> tuple[float, float]:
    if isinstance(choice, Normal):
        return low, high
    return (choice, choice) if isinstance(choice, float) else (choice.low, choice.high)


def _shape(choice: Any, low: float, high: float) -> tuple[float, ...]:
    if isinstance(choice, Normal):
        start, end = scipy.special.ndtr((np.array([low, high]) - choice.mean) / choice.sd)
        return start, end - start, choice.mean, choice.sd
    if isinstance(choice, LogUniform):
        return np.log(low), np.log(high / low), 0, 1
    return low, high - low, 0, 1


def _solve_ties(
    table: Simulations, limits: np.ndarray, fixed: np.ndarray, flat: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Let one parameter with a flat prior follow from each tie: the one with the most room."""
    from scipy.linalg import qr

    ties, widths = find_ties(table), np.ptp(table.bounds, axis=1)
    normals = ties.normals * ties.involved
    room = np.ptp(limits, axis=1) / widths
    rank = np.sum(np.linalg.svd(normals * ~fixed, compute_uv=False) > TOLERANCE)
    follow = qr(normals * room * flat, pivoting=True)[2][:rank] if rank else np.zeros(0, dtype=int)
    tied = ", ".join(np.array(table.parameters)[ties.involved])
    if not (flat & ties.involved)[follow].all():
        raise InputError(f"{tied} are tied in the table. Leave one of them with a uniform prior.")

    free = ~fixed
    free[follow] = False
    matrix, offset = np.eye(len(free))[:, free], np.where(fixed, limits[:, 0], 0)
    rows, total = normals / widths, normals / widths @ table.x.mean(axis=0)
    inverse = np.linalg.pinv(rows[:, follow])
    matrix[follow], offset[follow] = -inverse @ rows @ matrix, inverse @ (total - rows @ offset)
    if np.linalg.norm(rows @ (matrix @ limits[free, 0] + offset) - total) > TOLERANCE:
        raise InputError(f"The fixed values break the table's tie between {tied}. Free one.")
    return free, matrix, offset
