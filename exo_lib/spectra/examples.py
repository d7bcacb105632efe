"""The synthetic spectra of Trehan, Knuth and Way (2025): six bins along one parameter."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

PAPER_RUNS = (0.05, 0.30, 0.35, 0.65, 0.70, 0.95)


def paper_table(x: ArrayLike = PAPER_RUNS) -> pd.DataFrame:
    """Evaluate the paper's equations 12 to 17. Its bins have numbers in place of wavelengths."""
    x = np.atleast_1d(np.asarray(x, dtype=float))
    return pd.DataFrame(
        {
            "x": x,
            "bin_1": 0.5 * x**2,
            "bin_2": 0.3 * np.sin(1.5 * np.pi * x) + 0.5,
            "bin_3": 0.2 * np.cos(3 * np.pi * x) + 0.6,
            "bin_4": 0.25 / (x + 0.5) ** 2,
            "bin_5": 0.4 * np.cos(np.pi * x) + 0.1 * x + 0.8,
            "bin_6": 0.1 + 0.4 * x,
        }
    )
