"""New live points for nested sampling: many constrained random walks in one compiled loop.

A step is a multiple of the difference between two live points. Global steps take any two, and
so follow the region's overall shape and jump between its modes. Local steps take two near the
centre of the walker's Voronoi cell, and so follow a curved ridge; they may not leave the cell,
which keeps them symmetric. No walker starts at a point that its steps are made from, so each walk
leaves the uniform distribution above the likelihood threshold exactly as it is.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np


class LogLikelihood(Protocol):
    """Maps ``(dimension, count)`` points of the unit cube to ``(count,)`` values."""

    def __call__(self, cube: jax.Array, /) -> jax.Array: ...


_CELLS = 12
_BITS = 8
_DIRECTIONS = 2**_BITS  # for each cell, half of them the negatives of the rest
_GLOBAL, _LOCAL, _JUMP = range(3)
_JUMP_SHARE = 0.08
_ACCEPTANCE = 0.25
_CORRELATION = 0.05  # between a walk's ends, which its length is tuned to
_MIN_STEPS = 20


class _Moves(NamedTuple):
    """The random choices of one batch. The last block of ``directions`` is the global one."""

    directions: np.ndarray  # (cell + 1, direction, dimension)
    slopes: np.ndarray  # (cell, dimension): a point's cell has the largest linear score
    intercepts: np.ndarray  # (cell,)
    local: np.ndarray  # (step,)
    size: np.ndarray  # (step,)
    salt: np.ndarray  # (step, 2): hashed with a walker's index to choose its direction
    steps: np.ndarray


@eqx.filter_jit
def _walk(
    log_likelihood: LogLikelihood,
    periodic: tuple[bool, ...],
    points: Any,
    values: Any,
    threshold: Any,
    moves: _Moves,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return the walkers' last points and values, and the share accepted at each step."""
    wraps = np.array(periodic)[:, None]
    directions = jnp.reshape(moves.directions, (-1, len(periodic))).T
    walkers = jnp.arange(points.shape[1], dtype=jnp.uint32)

    def cell_of(x: jax.Array) -> jax.Array:
        scores = moves.slopes @ x + moves.intercepts[:, None]
        best, cell = scores[0], jnp.zeros_like(walkers)
        for index in range(1, _CELLS):  # several times faster than argmax on a processor
            cell = jnp.where(scores[index] > best, index, cell)
            best = jnp.maximum(best, scores[index])
        return cell

    def step(i: jax.Array, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        x, value, cell, accepted = state
        block = jnp.where(moves.local[i], cell, _CELLS)
        # Multiply-shift hashing: pairwise independent, and far cheaper than a random number each.
        hashed = (walkers * moves.salt[i, 0] + moves.salt[i, 1]) >> (32 - _BITS)
        choice = block * _DIRECTIONS + hashed
        trial = x + moves.size[i] * directions.at[:, choice].get(mode="promise_in_bounds")
        trial = jnp.where(wraps, trial - jnp.floor(trial), trial) if wraps.any() else trial
        inside = ((trial > 0) & (trial < 1)).all(axis=0)
        trial = jnp.where(inside, trial, x)
        trial_value, trial_cell = log_likelihood(trial), cell_of(trial)
        accept = inside & (trial_value > threshold) & (~moves.local[i] | (trial_cell == cell))
        return (
            jnp.where(accept, trial, x),
            jnp.where(accept, trial_value, value),
            jnp.where(accept, trial_cell, cell),
            accepted.at[i].set(accept.mean()),
        )

    start = (points, values, cell_of(points), jnp.zeros(len(moves.size)))
    points, values, _, accepted = jax.lax.fori_loop(0, moves.steps, step, start)
    return points, values, accepted


class Walkers:
    """Makes batches of points above a threshold, tuning step sizes and length between batches."""

    def __init__(
        self,
        log_likelihood: LogLikelihood,
        dimension: int,
        *,
        count: int,
        periodic: Sequence[int],
        max_steps: int,
        rng: np.random.Generator,
    ) -> None:
        self.log_likelihood, self.count, self.max_steps = log_likelihood, count, max_steps
        self.periodic = np.isin(np.arange(dimension), periodic)
        self.rng = rng
        self.calls = 0
        self.steps = min(max(5 * dimension, _MIN_STEPS), max_steps)
        self.sizes = np.array([dimension**-0.5, dimension**-0.5, 1.0])
        self.local_share = 0.3

    def from_prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a batch of uniform points as rows, and their log likelihoods; NaN gives -inf."""
        points = self.rng.random((self.count, len(self.periodic)))
        # One step of length zero evaluates the likelihood without compiling it a second time.
        moves, _ = self._plan(points, np.eye(len(self.periodic)))
        moves = moves._replace(size=0 * moves.size, steps=np.array(1))
        return points, self._run(points, np.full(self.count, -np.inf), -np.inf, moves)[1]

    def above(
        self, threshold: float, live: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a batch of points above ``threshold``, given the live points as rows."""
        starts = self.rng.permutation(np.flatnonzero(values > threshold))[: self.count]
        guides = np.delete(live, starts, axis=0)
        starts = np.resize(starts, self.count)
        whiten = _whitening(guides)
        moves, kinds = self._plan(guides, whiten)
        points, new_values, accepted = self._run(live[starts], values[starts], threshold, moves)
        self._tune_steps(moves, kinds[: self.steps], accepted[: self.steps], whiten)
        self._tune_length(live[starts] @ whiten, points @ whiten)
        return points, new_values

    def _run(
        self, points: np.ndarray, values: np.ndarray, threshold: float, moves: _Moves
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.calls += self.count * int(moves.steps)
        periodic = tuple(self.periodic.tolist())
        state = points.T, values, np.array(threshold)
        ends, end_values, accepted = _walk(self.log_likelihood, periodic, *state, moves)
        return np.asarray(ends).T, np.asarray(end_values), np.asarray(accepted)

    def _plan(self, guides: np.ndarray, whiten: np.ndarray) -> tuple[_Moves, np.ndarray]:
        rng, (count, dimension) = self.rng, guides.shape
        origin = guides.mean(axis=0)
        white = (guides - origin) @ whiten
        centres = white[rng.choice(count, _CELLS, replace=False)]
        distance = (white**2).sum(axis=1) - 2 * centres @ white.T
        near = np.argsort(distance, axis=1)[:, : max(count // _CELLS, 2 * dimension)]
        pairs = np.vstack([self._pairs(near), self._pairs(np.arange(count)[None])])
        differences = guides[pairs[:, 0]] - guides[pairs[:, 1]]
        differences -= self.periodic * np.round(differences)
        slopes = centres @ whiten.T

        local = (1 - _JUMP_SHARE) * self.local_share
        kinds = rng.choice(3, self.max_steps, p=[1 - _JUMP_SHARE - local, local, _JUMP_SHARE])
        spread = np.where(kinds == _JUMP, 1e-4, 0.6)
        moves = _Moves(
            directions=np.concatenate([differences, -differences], axis=1),
            slopes=slopes,
            intercepts=-slopes @ origin - (centres**2).sum(axis=1) / 2,
            local=kinds == _LOCAL,
            size=self.sizes[kinds] * rng.lognormal(0, spread),
            salt=rng.integers(2**32, size=(self.max_steps, 2), dtype=np.uint32),
            steps=np.array(self.steps),
        )
        return moves, kinds

    def _pairs(self, pools: np.ndarray) -> np.ndarray:
        """Draw pairs of different members from each row, as ``(row, 2, pair)``."""
        rows, size = pools.shape
        first = self.rng.integers(size, size=(rows, _DIRECTIONS // 2))
        second = (first + self.rng.integers(1, size, size=first.shape)) % size
        return pools[np.arange(rows)[:, None, None], np.stack([first, second], axis=1)]

    def _tune_steps(
        self, moves: _Moves, kinds: np.ndarray, accepted: np.ndarray, whiten: np.ndarray
    ) -> None:
        """Steer each kind of step to its acceptance rate, and favour the one that goes farther."""
        reach = ((moves.directions @ whiten) ** 2).sum(axis=2).mean(axis=1)
        gain = np.array([reach[-1], reach[:-1].mean()])
        for kind in (_GLOBAL, _LOCAL):
            taken = np.flatnonzero(kinds == kind)
            if not taken.size:
                return
            gain[kind] *= np.mean(accepted[taken] * moves.size[taken] ** 2)
            change = np.exp(2 * (accepted[taken].mean() - _ACCEPTANCE))
            self.sizes[kind] = min(self.sizes[kind] * change, 1.5)
        if gain.sum() > 0:
            self.local_share = np.clip(gain[_LOCAL] ** 2 / (gain**2).sum(), 0.15, 0.75)

    def _tune_length(self, before: np.ndarray, after: np.ndarray) -> None:
        before, after = before - before.mean(axis=0), after - after.mean(axis=0)
        norms = np.sqrt((before**2).sum(axis=0) * (after**2).sum(axis=0))
        correlation = np.mean((before * after).sum(axis=0) / np.maximum(norms, 1e-300))
        change = np.log(_CORRELATION) / np.log(np.clip(correlation, 1e-3, 0.999))
        steps = max(round(self.steps * np.clip(change, 0.9, 1.3)), _MIN_STEPS)
        self.steps = min(steps, self.max_steps)


def _whitening(points: np.ndarray) -> np.ndarray:
    """Return the matrix that gives rows of ``points`` unit covariance."""
    _, singular, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return axes.T * np.sqrt(len(points)) / np.maximum(singular, 1e-12 * singular[0] + 1e-100)
