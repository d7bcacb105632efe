"""What a likelihood term is, and the table of rows that most of them loop over."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from exo_lib.orbits.pytrees import pytree
from exo_lib.orbits.system import System

LOG_TURN = math.log(2 * math.pi)


class Residuals(NamedTuple):
    """Measured minus modelled, and the error that the likelihood gives it."""

    value: Any
    error: Any


class Term(Protocol):
    """One part of the likelihood. It is a JAX pytree."""

    #: The kind of data, by which its residuals are reported.
    kind: ClassVar[str]

    @property
    def index(self) -> np.ndarray:
        """Which row of that kind of data each residual belongs to. Padding is negative."""
        ...

    def log_likelihood(self, system: System) -> Array:
        """Return the normalised log likelihood of each draw."""
        ...

    def residuals(self, system: System) -> Residuals:
        """Return arrays of shape ``(row, ..., draw)``."""
        ...


@pytree
class Rows:
    """Measurements, padded so that tables of different lengths share one compiled program.

    Only the first ``count`` rows are visited, so the padding costs no time.
    """

    table: Any
    index: Any
    count: Any

    @classmethod
    def of(cls, chosen: np.ndarray, *columns: np.ndarray) -> "Rows":
        """Take the rows that a mask picks from these columns."""
        index = np.flatnonzero(chosen)
        capacity = 256 * 4 ** math.ceil(math.log(max(len(index), 256) / 256, 4))
        padding = capacity - len(index)
        table = np.concatenate([np.stack(columns, 1)[index], np.ones((padding, len(columns)))])
        return cls(table, np.append(index, np.full(padding, -1)), np.int32(len(index)))

    @property
    def columns(self) -> Array:
        """All rows at once, as ``(column, row, 1)``, to broadcast against draws."""
        return jnp.asarray(self.table).T[..., None]

    def total(self, function: Callable[[Array], Any], zero: Any) -> Any:
        """Add ``function(row)`` over the rows to ``zero``, an array or a tuple of them."""
        table = jnp.asarray(self.table)

        def add(row: Array, total: Any) -> Any:
            values = jax.lax.dynamic_index_in_dim(table, row, keepdims=False)
            return jax.tree.map(jnp.add, total, function(values))

        return jax.lax.fori_loop(np.uint32(0), jnp.uint32(self.count), add, zero)


@pytree
class RowTerm:
    """A term with one residual for each of its rows."""

    rows: Rows

    @property
    def index(self) -> np.ndarray:
        return self.rows.index


def zeros(system: System) -> Array:
    """Return a zero for each draw."""
    return jnp.zeros_like(system.values["plx", 0])
