from .background import background_test
from .catalogue import ProperMotions, read_hgca
from .config import read_config
from .fit import fit_orbit
from .observations import Observations
from .orbitize_files import read_orbitize, write_orbitize
from .prediction import load_orbits, predict, rank_dates
from .problem import Problem, define_problem
from .reading import read_observations
from .result import OrbitFit
from .survey import fit_survey

__all__ = [
    "Observations",
    "OrbitFit",
    "Problem",
    "ProperMotions",
    "background_test",
    "define_problem",
    "fit_orbit",
    "fit_survey",
    "load_orbits",
    "predict",
    "rank_dates",
    "read_config",
    "read_hgca",
    "read_observations",
    "read_orbitize",
    "write_orbitize",
]
