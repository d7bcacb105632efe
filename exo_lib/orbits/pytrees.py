"""Dataclasses that compiled functions take as arguments."""

from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

from jax.tree_util import register_dataclass

from exo_lib.orbits import priors

T = TypeVar("T")

for _prior in (
    priors.Fixed,
    priors.Uniform,
    priors.LogUniform,
    priors.Sine,
    priors.Normal,
    priors.Wrapped,
):
    register_dataclass(_prior)


def static() -> Any:
    """Mark a field as part of the program, so that a new value compiles anew."""
    return field(metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def pytree(cls: type[T]) -> type[T]:
    """Make ``cls`` a frozen dataclass whose fields JAX traces."""
    return register_dataclass(dataclass(frozen=True)(cls))
