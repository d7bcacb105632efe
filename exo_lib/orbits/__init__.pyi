from .catalogue import ProperMotions, read_hgca
from .config import read_config
from .fit import fit_orbit
from .observations import Observations
from .problem import Problem, define_problem
from .reading import read_observations
from .result import OrbitFit

__all__ = [
    "Observations",
    "OrbitFit",
    "Problem",
    "ProperMotions",
    "define_problem",
    "fit_orbit",
    "read_config",
    "read_hgca",
    "read_observations",
]
