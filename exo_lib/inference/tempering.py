"""Parallel tempering as pure functions: a state, :func:`init` and :func:`step`.

Each walker is a column of states, one on every rung of a ladder of temperatures. Walkers share a
tuning but never look at one another, so once the tuning is frozen they are independent chains.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from exo_lib.inference.compiling import log_density
from exo_lib.inference.mixture import Mixture, freedom
from exo_lib.inference.moves import LOCAL_ACCEPTANCE, propose
from exo_lib.inference.target import Target

#: Global moves that the cold rung makes in one block.
JUMPS = 4
#: The rate of swaps between neighbouring rungs towards which the ladder adapts.
SWAP_ACCEPTANCE = 0.3
_MAX_LOG_GAP = 1.5


class Walkers(NamedTuple):
    """Points of shape ``(dimension, rung, walker)`` and their densities. Rung 0 is the cold one."""

    points: Array
    log_prior: Array
    log_likelihood: Array


class Tuning(NamedTuple):
    """The global proposal, the log of each gap in log beta, and each rung's log step length."""

    mixture: Mixture
    log_gap: Array
    log_scale: Array

    @property
    def betas(self) -> Array:
        """The power of the likelihood on each rung, from 1 downwards."""
        return jnp.exp(-jnp.cumsum(jnp.append(0.0, jnp.exp(self.log_gap))))


class State(NamedTuple):
    """All that :func:`step` carries."""

    walkers: Walkers
    tuning: Tuning


class Schedule(NamedTuple):
    """The work in one step: a mean number of sweeps of the ladder, then blocks of cold jumps.

    The ladder and the step lengths adapt at the rate ``adaptation``. Keep draws only at zero.
    """

    sweeps: ArrayLike
    blocks: ArrayLike
    adaptation: ArrayLike


class Draw(NamedTuple):
    """The cold rung after a step, with the log importance weights that give the evidence."""

    points: Array
    log_likelihood: Array
    log_weight: Array
    proposal_log_weight: Array
    evaluations: Array


def init(walkers: Walkers, mixture: Mixture) -> State:
    """Return a state whose ladder and step lengths would suit a Gaussian posterior."""
    dimension, rungs, _ = walkers.points.shape
    gap = min(2.9 / np.sqrt(dimension), 2.0)
    log_gap = np.full(rungs - 1, np.log(gap))
    log_scale = np.arange(rungs) * gap / 2 - np.log(dimension) / 2
    return State(walkers, Tuning(mixture, log_gap, log_scale))  # type: ignore[arg-type]


def step(key: Array, target: Target, state: State, schedule: Schedule) -> tuple[State, Draw]:
    """Advance every walker by the work that ``schedule`` asks for."""
    _, rungs, count = state.walkers.points.shape
    chance = jax.random.uniform(key, dtype=jnp.float32)
    sweeps = jnp.floor(schedule.sweeps + chance).astype(int)

    def sweep_once(index: Array, state: State) -> State:
        return sweep(jax.random.fold_in(key, 2 * index), target, state, schedule.adaptation)

    walkers, tuning = lax.fori_loop(0, sweeps, sweep_once, state)

    def jump_once(index: Array, carry: tuple) -> tuple:
        return jump(jax.random.fold_in(key, 2 * index + 1), target, tuning.mixture, carry[0])

    cold = Walkers(*(part[..., 0, :] for part in walkers))
    blank = jnp.zeros_like(cold.log_prior)
    cold, held, offered = lax.fori_loop(0, schedule.blocks, jump_once, (cold, blank, blank))
    walkers = jax.tree.map(lambda part, new: part.at[..., 0, :].set(new), walkers, cold)
    evaluations = (sweeps * rungs + schedule.blocks * JUMPS) * count
    return State(walkers, tuning), Draw(
        cold.points, cold.log_likelihood, held, offered, evaluations
    )


def sweep(key: Array, target: Target, state: State, adaptation: ArrayLike) -> State:
    """Make a local or global move on every rung, then offer swaps between neighbours."""
    walkers, tuning = state
    dimension, rungs, count = walkers.points.shape
    betas = tuning.betas
    uniform, student = _noise(key, 5, dimension, rungs * count, betas.dtype)
    proposal = propose(
        tuning.mixture,
        walkers.points.reshape(dimension, -1),
        (uniform[:3], student),
        jnp.repeat(jnp.exp(tuning.log_scale), count),
        jnp.repeat(betas, count),
    )
    # Slices as large as a block of jumps, so that the model is traced for one shape only.
    slices = proposal.points.reshape(dimension, -1, math.gcd(JUMPS, rungs) * count).swapaxes(0, 1)
    densities = lax.map(lambda points: log_density(target, points), slices)
    offered = Walkers(
        proposal.points.reshape(dimension, rungs, count),
        *(part.reshape(rungs, count) for part in densities),
    )
    move_bar, swap_bar = jnp.log(uniform[3:]).reshape(2, rungs, count)
    gain = offered.log_prior - walkers.log_prior + proposal.correction.reshape(rungs, count)
    accept = gain + betas[:, None] * (offered.log_likelihood - walkers.log_likelihood) > move_bar
    walkers = jax.tree.map(lambda new, old: jnp.where(accept, new, old), offered, walkers)
    walkers, swap_rate = _swap(walkers, betas, swap_bar)

    local = proposal.scaled.reshape(rungs, count)
    miss = 3 * jnp.mean(local * (accept - jnp.array(LOCAL_ACCEPTANCE, betas.dtype)), axis=1)
    log_gap = tuning.log_gap + adaptation * (swap_rate - SWAP_ACCEPTANCE)
    tuning = tuning._replace(
        log_gap=jnp.minimum(log_gap, _MAX_LOG_GAP),
        log_scale=tuning.log_scale + 2 * adaptation * miss,
    )
    return State(walkers, tuning)


def _swap(walkers: Walkers, betas: Array, bar: Array) -> tuple[Walkers, Array]:
    """Offer swaps to the even pairs of rungs, then the odd. Return each pair's rate too."""
    rungs = len(betas)
    gaps = (betas[:-1] - betas[1:])[:, None]

    def half(walkers: Walkers, parity: Array) -> tuple[Walkers, Array]:
        gain = gaps * (walkers.log_likelihood[1:] - walkers.log_likelihood[:-1])
        swapped = (gain > bar[1:]) & (np.arange(rungs - 1)[:, None] % 2 == parity)
        from_above, from_below = (jnp.pad(swapped, (pad, (0, 0))) for pad in ((0, 1), (1, 0)))

        def exchange(part: Array) -> Array:
            above, below = jnp.roll(part, -1, axis=-2), jnp.roll(part, 1, axis=-2)
            return jnp.where(from_above, above, jnp.where(from_below, below, part))

        return jax.tree.map(exchange, walkers), swapped.mean(axis=1, dtype=betas.dtype)

    walkers, rates = lax.scan(half, walkers, jnp.arange(2))
    return walkers, rates.sum(axis=0)


def jump(
    key: Array, target: Target, mixture: Mixture, cold: Walkers
) -> tuple[Walkers, Array, Array]:
    """Make a block of Metropolis-corrected independent moves on the cold rung.

    The proposals do not depend on the state, so all are evaluated in one batch. Also returns the
    log importance weights of the new state and of one proposal for each walker.
    """
    dimension, count = cold.points.shape
    uniform, student = _noise(key, 2, dimension, JUMPS * count, cold.points.dtype)
    points = jnp.add(*mixture.place(uniform[0], student))
    offered = Walkers(points, *log_density(target, points))
    pool = jax.tree.map(lambda old, new: jnp.concatenate([old, new], axis=-1), cold, offered)
    log_weight = pool.log_prior + pool.log_likelihood - mixture.log_density(pool.points)
    log_weight, bar = log_weight.reshape(-1, count), jnp.log(uniform[1]).reshape(-1, count)
    held, index = log_weight[0], jnp.zeros(count, int)
    for turn in range(1, JUMPS + 1):
        accept = log_weight[turn] - held > bar[turn - 1]
        held, index = jnp.where(accept, log_weight[turn], held), jnp.where(accept, turn, index)
    index = index * count + np.arange(count)
    cold = jax.tree.map(lambda part: jnp.take(part, index, axis=-1, mode="clip"), pool)
    return cold, held, log_weight[1]


def _noise(
    key: Array, rows: int, dimension: int, count: int, dtype: DTypeLike
) -> tuple[Array, Array]:
    """Return rows of numbers uniform in (0, 1), and columns of the standard Student-t."""
    nu = freedom(dimension)
    pairs, odd = divmod(nu, 2)
    size = rows + pairs + dimension + odd
    # A word of 64 bits costs no more than one of 32, and gives two numbers.
    words = jax.random.bits(key, (-(-size * 4 // np.dtype(dtype).itemsize), count))
    halves = [words, words >> 32] if words.dtype == np.uint64 else [words]
    bits = jnp.concatenate(halves).astype(jnp.uint32)[:size]
    uniform = ((bits >> 9).astype(jnp.float32) + 0.5) * 2.0**-23
    normal = lax.erf_inv(2 * uniform[rows + pairs :] - 1) * 2**0.5
    chi_square = -2 * jnp.log(uniform[rows : rows + pairs].prod(axis=0)) + odd * normal[-1] ** 2
    student = normal[:dimension] * lax.rsqrt(chi_square / nu)
    return uniform[:rows].astype(dtype), student.astype(dtype)
