"""The likelihood, as a sum of terms: one module for each kind of data.

A module has a class that follows :class:`~exo_lib.orbits.terms.base.Term`, and a function ``terms``
that returns as many of them as the data need. To add a kind of data, add its module to ``_KINDS``.
"""

from collections.abc import Iterable

from jax import Array

from exo_lib.orbits.parameters import Key
from exo_lib.orbits.problem import Dataset
from exo_lib.orbits.system import System
from exo_lib.orbits.terms import companion_velocity, positions, proper_motion, star_velocity
from exo_lib.orbits.terms.base import Term, zeros

_KINDS = (positions, companion_velocity, star_velocity, proper_motion)


def build_terms(data: Dataset, instruments: list[str], keys: set[Key]) -> tuple[Term, ...]:
    """Return every term of the likelihood, for a model with these instruments and parameters."""
    return tuple(term for kind in _KINDS for term in kind.terms(data, instruments, keys))


def log_likelihood(terms: Iterable[Term], system: System) -> Array:
    """Return the sum of the terms, for each draw."""
    return sum((term.log_likelihood(system) for term in terms), zeros(system))
