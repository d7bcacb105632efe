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
from .background import background_test as background_test
from .orbitize_files import read_orbitize as read_orbitize
from .orbitize_files import write_orbitize as write_orbitize
from .prediction import load_orbits as load_orbits
from .prediction import predict as predict
from .prediction import rank_dates as rank_dates
from .survey import fit_survey as fit_survey
