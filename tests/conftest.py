"""Settings and fixtures for every test."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Share compiled code between the test processes, and keep it out of the user's own cache."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(ROOT / ".pytest_cache" / "jax"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("MPLBACKEND", "agg")


@pytest.fixture(scope="session")
def data():
    """The folder of tables that the book uses."""
    return ROOT / "data"


@pytest.fixture(scope="session")
def inputs():
    """The folder of small, awkward tables of observations."""
    return ROOT / "tests" / "data" / "inputs"


@pytest.fixture(scope="session")
def made_up_fit(data, inputs):
    """A fit with every kind of data and two companions, whose draws are scattered by hand."""
    import pandas as pd

    from exo_lib.inference.result import Result, new_summary
    from exo_lib.orbits import OrbitFit, define_problem, read_hgca

    outer = pd.read_csv(inputs / "mixed_radec_seppa.csv").assign(object=2, instrument="$A_$")
    star = pd.read_csv(inputs / "rv_only.csv").assign(instrument=["_Né", "$A_$"] * 12)
    inner = outer.dropna(subset="raoff").assign(object=5, raoff=50.0, decoff=-40.0)
    speed = pd.DataFrame({"epoch": [58000], "object": 2, "rv": 3.0, "rv_err": 0.5})
    problem = define_problem(
        pd.concat([outer, star, inner, speed]),
        star_mass=(1.15, 0.05),
        parallax=(40, 0),
        proper_motions=read_hgca(data / "orbits/hgca_hosts.csv", "HD 4747"),
    )
    centres = {"sma": (12, 2), "ecc": (0.3, 0.1), "inc": (0.9, 1), "aop": (1.1, 4), "pan": (2.3, 2)}
    centres |= {"tau": (0.4, 0.7), "mass": (0.04, 0.01), "m0": (1.15,), "plx": (40,)}
    centres |= {"gamma": (0.01, -0.02), "jitter": (0.003, 0.006)}
    rng = np.random.default_rng(0)
    values = {
        (name, index): centre * (1 + 0.003 * (name != "plx") * rng.normal(size=(4, 64)))
        for name, each in centres.items()
        for index, centre in enumerate(each)
    }
    settings = {"priors": problem.parameters.describe()}
    summary = new_summary(converged=True, method="ptmcmc", settings=settings, mirrored=[])
    result = Result({}, rng.normal(size=(4, 64)), summary)
    instruments = problem.parameters.labels["instrument"]
    return OrbitFit.from_values(problem.data, values, result, instruments)
