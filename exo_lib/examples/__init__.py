"""Small tables that come with the package, to try it on.

``betaPic.csv``
    Measurements of β Pictoris b, from table 1 of Nielsen et al. (2020) as distributed with
    orbitize! 3.4.0, under the BSD licence in this folder. Fit it with a mass of 1.75 ± 0.05 solar
    masses and a parallax of 51.44 ± 0.12 mas.
``cloud_runs.csv``
    Eleven SBDART spectra (Ricchiazzi et al. 1998) along a cloud's optical depth, in 20 bins.
"""

from pathlib import Path

from exo_lib.errors import InputError


def example_path(name: str) -> Path:
    """Return the path of ``"betaPic.csv"`` or ``"cloud_runs.csv"``."""
    paths = {path.name: path for path in sorted(Path(__file__).parent.glob("*.csv"))}
    if name not in paths:
        raise InputError(f"There is no example {name!r}. Choose from {', '.join(paths)}.")
    return paths[name]
