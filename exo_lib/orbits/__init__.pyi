from .amortised import OrbitFlow, draw_orbits
from .amortised_training import train_amortised_flow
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
from .source_flow import train_source_flow
from .survey import fit_survey

__all__ = [
    "Observations",
    "OrbitFit",
    "OrbitFlow",
    "Problem",
    "ProperMotions",
    "background_test",
    "define_problem",
    "draw_orbits",
    "fit_orbit",
    "fit_survey",
    "load_orbits",
    "predict",
    "rank_dates",
    "read_config",
    "read_hgca",
    "read_observations",
    "read_orbitize",
    "train_amortised_flow",
    "train_source_flow",
    "write_orbitize",
]
