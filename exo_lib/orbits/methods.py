"""The ways of drawing from an orbit's posterior. Each gives a result whose draws are by key."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np

from exo_lib.errors import InputError
from exo_lib.inference.annealing import Cloud
from exo_lib.inference.compiling import evaluate
from exo_lib.inference.cube import Cube
from exo_lib.inference.result import Result, new_summary
from exo_lib.inference.run import Start, explore
from exo_lib.inference.sampling import RUNS, WIDE_SEARCH, sample_posterior
from exo_lib.orbits import forward
from exo_lib.orbits.charts import in_window
from exo_lib.orbits.layout import build_model, total_mass
from exo_lib.orbits.parameters import ELEMENTS, Key, list_parameters
from exo_lib.orbits.problem import Problem
from exo_lib.orbits.starts import Drawer, Guess, Guesser


@dataclass(frozen=True)
class Goal:
    """When to stop, and how to seed and show the run."""

    ess: float
    seed: int
    max_seconds: float
    progress: bool


def _reporter(problem: Problem, decode: Callable[[np.ndarray], Guess]) -> Callable[..., Any]:
    priors = problem.parameters.priors

    def report(points: np.ndarray) -> dict[Key, np.ndarray]:
        return {k: in_window(k[0], priors.get(k), v) for k, v in decode(points).items()}

    return report


def tempered(problem: Problem, goal: Goal, start: str | Drawer) -> Result:
    """Run parallel tempering from the ``prior``, from ``least-squares``, or from given draws."""
    guesser = Guesser(problem)
    rough, pilot_cost = guesser.pilot(goal.seed)
    model = jax.device_put(build_model(problem, rough))
    unused = [(rough, 0)]  # the pilot serves as one run's search

    def search(rng: np.random.Generator, count: int, deadline: float) -> Cloud:
        guess, cost = unused.pop() if unused else guesser.least_squares(rng, count, deadline)
        return Cloud(model.encode(guess), cost)

    def hint(drawer: Drawer, rng: np.random.Generator, count: int, deadline: float) -> Cloud:
        draws = drawer(count, int(rng.integers(2**31)))
        return Cloud(model.encode(guesser.from_draws(rng, draws)), 0)

    trusted: Start | None = None if start == "prior" else search
    result = sample_posterior(
        model,
        _reporter(problem, model.decode),
        start=trusted,
        hint=partial(hint, start) if callable(start) else None,
        **vars(goal),
    )
    cost = pilot_cost + getattr(start, "evaluations", 0)
    counts = {k: result.summary[k] + cost for k in ("burn_in_evaluations", "evaluations")}
    return replace(result, summary=result.summary | counts)


def nested(problem: Problem, goal: Goal) -> Result:
    """Run nested sampling, in the same coordinates, around what a wide search finds."""
    from exo_lib.inference.nested_posterior import sample_nested

    rng, guesser = np.random.default_rng([goal.seed, 3]), Guesser(problem)
    rough, _ = guesser.least_squares(rng, WIDE_SEARCH, np.inf)
    model = jax.device_put(build_model(problem, rough))
    cube = Cube.around(model, explore(rng, model, model.encode(rough), WIDE_SEARCH).points)
    decode = _reporter(problem, model.decode)

    def report(levels: np.ndarray) -> dict[Any, np.ndarray]:
        points = cube.points(levels)
        return decode(points) | {"log_likelihood": evaluate(model, points)[1]}

    result = sample_nested(cube, len(cube.centre), report, **vars(goal))
    log_likelihood = result.draws.pop("log_likelihood")
    summary = result.summary | {"mean_log_likelihood": float(log_likelihood.mean())}
    return replace(result, log_likelihood=log_likelihood, summary=summary)


@dataclass(frozen=True)
class FlowDrawer:
    """The amortised flow, conditioned on each companion's positions in turn."""

    flows: list[Any]

    @property
    def evaluations(self) -> int:
        """The orbits that conditioning the flow compared with the data."""
        return sum(flow.evaluations for flow in self.flows)

    def __call__(self, count: int, seed: int) -> dict[str, np.ndarray]:
        each = [flow(count, seed + index) for index, flow in enumerate(self.flows)]
        return each[0] | {name: np.stack([d[name] for d in each], axis=1) for name in ELEMENTS}


def flow_drawer(problem: Problem, flow: Any) -> FlowDrawer | None:
    """Return the amortised flow's draws for each companion, if all have two epochs or more."""
    from exo_lib.orbits.amortised import OrbitFlow

    rows, objects = problem.data.observations.positions, problem.data.observations.objects
    tables = [rows.of(k) for k in range(len(objects))]
    if any(len(np.unique(table.epoch)) < 2 for table in tables):
        return None
    pool = problem.parameters.sample(np.random.default_rng(0), 4096)

    def estimate(key: Key, draws: np.ndarray) -> tuple[float, float]:
        prior: Any = problem.parameters.priors.get(key)
        if hasattr(prior, "sd"):
            return prior.mean, prior.sd
        return float(np.median(draws)), float(np.std(draws - draws[0]))

    mass, parallax = (
        estimate(("mtot", 0), total_mass(pool, 0)),
        estimate(("plx", 0), pool["plx", 0]),
    )

    return FlowDrawer([OrbitFlow(table, mass, parallax, flow) for table in tables])


def flow_alone(problem: Problem, goal: Goal, flow: Any) -> Result:
    """Return the flow's draws uncorrected, but weighed by any velocities of the companion."""
    data, priors = problem.data, problem.parameters.priors
    estimates = {name: priors.get((name, 0), 1.0) for name in ("plx", "mtot")}
    usual = list_parameters(data.observations, estimates, None).priors
    gaussian = all(hasattr(prior, "sd") or hasattr(prior, "value") for prior in estimates.values())
    drawer = flow_drawer(problem, flow)
    if drawer is None or len(data.observations.objects) > 1 or priors != usual or not gaussian:
        raise InputError(
            "The flow alone takes one companion's positions on two dates or more, with the "
            "system's mass and the default priors. Use --method fm-mcmc, which takes any fit."
        )
    rng, count = np.random.default_rng(goal.seed), RUNS * -(-int(goal.ess) // RUNS)
    weighed = len(data.observations.companion_velocities) > 0
    values = Guesser(problem).from_draws(rng, drawer(count * (4 if weighed else 1), goal.seed))
    if weighed:
        values = _weigh_by_velocities(rng, problem, values, count)
    log_likelihood = forward.total_log_likelihood(data, [], values).reshape(RUNS, -1)
    summary = new_summary(mean_log_likelihood=float(log_likelihood.mean()), burn_in_evaluations=0)
    draws: Any = {key: value.reshape(RUNS, -1) for key, value in values.items()}
    return Result(draws, log_likelihood, summary)


def _weigh_by_velocities(
    rng: np.random.Generator, problem: Problem, values: Guess, count: int
) -> Guess:
    observations = problem.data.observations
    no_positions = replace(observations, positions=observations.positions.select(np.arange(0)))
    data = replace(problem.data, observations=no_positions)
    log_weight = forward.total_log_likelihood(data, [], values)
    weight = np.exp(log_weight - log_weight.max())
    weight /= weight.sum()
    if weight @ weight > 200 / len(weight):
        raise InputError(
            "The companion's velocities rule out nearly all that the flow, which sees only "
            "positions, draws. Use --method fm-mcmc."
        )
    rows = rng.choice(len(weight), count, p=weight)
    return {key: value[rows] for key, value in values.items()}
