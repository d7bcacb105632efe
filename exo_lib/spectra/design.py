"""Space-filling designs, for starting from nothing."""

import numpy as np
import pandas as pd

from exo_lib.errors import InputError
from exo_lib.spectra.simulations import Bounds

MAX_DESIGN = 1_000_000


def sobol_design(bounds: Bounds, count: int, seed: int = 0) -> pd.DataFrame:
    """Return ``count`` runs spread evenly over ``(low, high)`` of each parameter.

    They are the start of a scrambled Sobol sequence, so with the same seed a longer design
    extends a shorter one.
    """
    if not bounds:
        raise InputError("A design needs the bounds of at least one parameter.")
    for name, (low, high) in bounds.items():
        if not -np.inf < low < high < np.inf:
            raise InputError(f"The bounds of {name} are {low:g} to {high:g}. Give low, then high.")
    if not 1 <= count <= MAX_DESIGN:
        raise InputError(f"Ask for a design of 1 to {MAX_DESIGN:,} runs, not {count}.")
    lows, highs = np.array(list(bounds.values()), dtype=float).T
    unit = sobol_points(len(bounds), count, np.random.default_rng(seed))
    return pd.DataFrame(lows + unit * (highs - lows), columns=list(bounds))


def sobol_points(dimension: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the first ``(count, dimension)`` points of a Sobol sequence in the unit cube."""
    from scipy.stats import qmc

    return qmc.Sobol(dimension, rng=rng).random_base2(int(count - 1).bit_length())[:count]
