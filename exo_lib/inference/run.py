"""One independent run of the tempering kernel: its start, its tuning and its compiled loop."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from exo_lib.errors import InputError
from exo_lib.inference import tempering
from exo_lib.inference.annealing import Cloud, anneal, bridge, fit_loosely
from exo_lib.inference.clustering import fit_mixture
from exo_lib.inference.compiling import BATCH, compiled, evaluate
from exo_lib.inference.programs import remembered
from exo_lib.inference.target import Target
from exo_lib.inference.tempering import Draw, Schedule, State, Walkers

#: Gives about ``count`` rough posterior draws, by a ``deadline`` on ``time.monotonic()``.
Start = Callable[[np.random.Generator, int, float], Cloud]

RUNGS = 8
WALKERS = BATCH // tempering.JUMPS
#: Steps in one compiled stretch.
STEPS = 32


def population_size(dimension: int) -> int:
    """Return how many points a first search carries."""
    return BATCH * max(2, -(-dimension // 4))


def explore(
    rng: np.random.Generator,
    target: Target,
    guesses: np.ndarray | None,
    count: int,
    deadline: float = np.inf,
) -> Cloud:
    """Anneal to the posterior from a mixture fitted to ``guesses``, or else from the prior."""
    path = partial(evaluate, target)
    if guesses is not None:
        guesses = guesses[:, np.isfinite(guesses).all(axis=0)]
    if guesses is None or guesses.shape[1] <= 2 * len(guesses):
        return anneal(rng, path, target.sample_prior(rng, 4 * count), count, deadline)
    reference = fit_loosely(guesses)
    points = reference.sample(rng, 2 * count)
    try:
        return anneal(rng, bridge(path, reference), points, count, deadline)
    except InputError:  # the guesses lie wholly outside the prior
        return explore(rng, target, None, count, deadline)


def first_state(
    rng: np.random.Generator,
    target: Target,
    points: np.ndarray,
    components: int,
    shape: tuple[int, int] = (RUNGS, WALKERS),
) -> State:
    """Spread rough posterior draws over ``(rungs, walkers)``, and fit the proposal to them."""
    chosen = points[:, rng.choice(points.shape[1], shape[0] * shape[1])]
    parts: tuple[Any, ...] = (chosen, *evaluate(target, chosen))
    walkers = Walkers(*(part.reshape(*part.shape[:-1], *shape) for part in parts))
    return tempering.init(walkers, fit_mixture(points, components, 4))


def _steps(target: Target, seed: jax.Array, state: State, schedule: Schedule) -> tuple:
    keys = jax.random.split(jax.random.wrap_key_data(seed, impl="threefry2x32"), STEPS)
    return jax.lax.scan(lambda s, key: tempering.step(key, target, s, schedule), state, keys)


_stretch = compiled(remembered(_steps, lambda _, seed, state, schedule: (state, Draw(*[seed] * 5))))


class Run:
    """A population of walkers that shares nothing with the other runs."""

    def __init__(self, rng: np.random.Generator, target: Target, state: State) -> None:
        self.rng, self.target, self.state = rng, target, state

    def advance(self, schedule: Schedule) -> Draw:
        """Take ``STEPS`` steps. The draws have steps on their first axis."""
        seed = self.rng.integers(2**32, size=2, dtype=np.uint32)
        # The state goes back to NumPy too: arrays placed on a device would compile a second time.
        results = _stretch(self.target, seed, self.state, schedule)
        self.state, draws = jax.tree.map(np.asarray, results)
        return draws

    def refit(self, points: np.ndarray, components: int) -> None:
        """Fit the global proposal to columns of posterior draws."""
        log_target = np.add(*evaluate(self.target, points))
        mixture = fit_mixture(
            points, components, 8, self.state.tuning.mixture, log_target=log_target
        )
        self.state = self.state._replace(tuning=self.state.tuning._replace(mixture=mixture))
