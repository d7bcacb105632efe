"""Fit an orbit: the public function beneath ``exo-lib orbit fit``."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from exo_lib.errors import InputError
from exo_lib.inference.limits import DEFAULT_ESS, DEFAULT_SECONDS, check_limits
from exo_lib.inference.result import Result
from exo_lib.orbits.parameters import TURN
from exo_lib.orbits.problem import Problem, define_problem
from exo_lib.orbits.report import periods
from exo_lib.orbits.result import OrbitFit
from exo_lib.precision import double_precision

if TYPE_CHECKING:
    from exo_lib.orbits.observations import Observations
    from exo_lib.tables import TableSource

METHODS = ("ptmcmc", "fm-mcmc", "nested", "flow")
STARTS = ("least-squares", "prior")

logger = logging.getLogger(__name__)


def fit_orbit(
    data: "TableSource | Observations | Problem",
    *,
    method: str = METHODS[0],
    ess: int = DEFAULT_ESS,
    seed: int = 0,
    max_seconds: float = DEFAULT_SECONDS,
    start: str | Callable[[int, int], Mapping[str, np.ndarray]] = STARTS[0],
    flow: Any = None,
    progress: bool = False,
    **model: Any,
) -> OrbitFit:
    """Return the posterior of the orbits in a table of observations.

    Args:
        data: A path, a DataFrame, read observations, or a problem from :func:`define_problem`.
        method: ``ptmcmc``, ``fm-mcmc`` or ``nested``, which are exact, or ``flow``, which is not.
        ess: The effective sample size to reach; for ``flow``, the number of draws.
        seed: Equal seeds give equal draws.
        max_seconds: The time budget. A fit that it ends has ``converged`` false.
        start: Where ``ptmcmc`` starts: ``least-squares``, ``prior``, or a function that maps a
            count and a seed to rough draws of ``sma ecc inc aop pan tau plx mtot``, with ``tau``
            from MJD 58849. Wrong draws cost time and leave the posterior as it is.
        flow: An amortised flow to use in place of the shipped one.
        progress: Show a bar on standard error.
        **model: ``mass=(value, error)`` or ``star_mass``, ``parallax``, and the other keywords of
            :func:`define_problem`.
    """
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    if start != STARTS[0] and not (method == "ptmcmc" and (callable(start) or start in STARTS)):
        raise InputError("Only ptmcmc takes a start: 'least-squares', 'prior' or a function.")
    check_limits(ess, max_seconds, seed)
    if isinstance(data, Problem) and model:
        raise InputError(f"The problem is already defined, so {next(iter(model))!r} cannot be set.")
    problem = data if isinstance(data, Problem) else define_problem(data, **model)
    goal = {"ess": ess, "seed": seed, "max_seconds": max_seconds, "progress": progress}
    began = time.monotonic()
    with threadpool_limits(1, user_api="blas"):  # the matrices are small, and idle threads spin
        fit = _finish(problem, _sample(problem, method, start, flow, goal), seed)
    settings = {
        "ess": ess,
        "max_seconds": max_seconds,
        "start": start if isinstance(start, str) else "given draws",
        "tau_epoch": problem.data.tau_epoch,
        "velocity_frame": problem.data.velocity_frame,
        "priors": problem.parameters.describe(),
    }
    settings = fit.summary.get("settings", {}) | settings
    fit.summary.update(method=method, seed=seed, settings=settings, notes=_notes(fit))
    fit.summary["seconds"] = time.monotonic() - began
    return fit


@double_precision
def _sample(problem: Problem, method: str, start: Any, flow: Any, goal: dict[str, Any]) -> Result:
    from exo_lib.orbits import methods

    if method == "nested":
        return methods.nested(problem, methods.Goal(**goal))
    if method == "flow":
        return methods.flow_alone(problem, methods.Goal(**goal), flow)
    if method == "fm-mcmc" and (start := methods.flow_drawer(problem, flow)) is None:
        logger.info("The flow needs positions on two dates, so least squares starts the chains.")
    return methods.tempered(problem, methods.Goal(**goal), start or STARTS[0])


def _finish(problem: Problem, result: Result, seed: int) -> OrbitFit:
    """Draw what the sampler did not have to: the velocity offsets, and the mirror images."""
    from exo_lib.orbits.forward import draw_offsets
    from exo_lib.orbits.layout import is_mirrored

    rng, shape = np.random.default_rng([seed, 1]), result.log_likelihood.shape
    instruments, objects = (
        problem.parameters.labels["instrument"],
        problem.data.observations.objects,
    )
    values: dict[Any, np.ndarray] = {key: draws.ravel() for key, draws in result.draws.items()}
    values |= draw_offsets(rng, problem.data, instruments, values)
    mirrored = [k for k in range(len(objects)) if is_mirrored(problem, k)]
    for k in mirrored:
        flip = rng.integers(2, size=result.log_likelihood.size) * (TURN / 2)
        for key in (("aop", k), ("pan", k)):
            turned = values[key] + flip
            values[key] = turned - TURN * (turned >= TURN)
    values = {key: draws.reshape(shape) for key, draws in values.items()}
    result = replace(result, summary=result.summary | {"mirrored": [objects[k] for k in mirrored]})
    return OrbitFit.from_values(problem.data, values, result, instruments)


def _notes(fit: OrbitFit) -> list[str]:
    """Return what a reader of the numbers must know."""
    from exo_lib.orbits.terms.proper_motion import SHORTEST_PERIOD

    notes, observations = [], fit.observations
    if fit.summary["mirrored"]:
        notes.append(
            "Adding 180 degrees to both aop and pan fits equally well. The draws hold both "
            "solutions; the table shows one"
            + (", with the smaller mutual inclination." if len(observations.objects) > 1 else ".")
        )
    if not len(observations.positions) and not fit.data.proper_motions:
        notes.append(
            "Velocities alone leave the inclination and the node unconstrained: they measure "
            "msini, and the mass follows the priors."
        )
    if len(observations.companion_velocities):
        notes.append(f"Companions' velocities are taken from the {fit.data.velocity_frame}.")
    if fit.data.proper_motions:
        shortest = min(np.quantile(period, 0.05) for period in periods(fit.values(2048)))
        if shortest < SHORTEST_PERIOD:
            notes.append(
                f"Warning: a period may be as short as {shortest:.1f} years. Below "
                f"{SHORTEST_PERIOD:.1f} the true dates of Hipparcos's and Gaia's scans matter, and "
                "they are approximated here, so the masses may be biased."
            )
            logger.warning(notes[-1])
    return notes
