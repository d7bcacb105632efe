import math
import re

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from exo_lib import InputError
from exo_lib.orbits import define_problem, read_config
from exo_lib.orbits.priors import LogUniform, Normal, Sine, Uniform

USUAL = {"mass": (1.2, 0.05), "parallax": (40, 0.1)}


@given(st.floats(0.01, 1), st.floats(0.05, 2), st.floats(0.01, 0.99))
def test_quantiles_invert_the_integral_of_the_density(low, width, level):
    high = low + width
    for prior in (
        Uniform(low, high),
        LogUniform(low, high),
        Sine(low, high),
        Normal.of(0.5, 1, low, high),
    ):
        prior = prior.within(0, math.pi)
        top = prior.quantile(np.array([level]))[0]
        area, _ = integrate.quad(lambda x, p=prior: np.exp(p.log_density(np.array(x))), low, top)
        assert area == pytest.approx(level, abs=1e-6)


def test_a_numpyro_prior_is_cut_to_the_parameters_range(inputs):
    priors = {"ecc": dist.Normal(0.1, 0.3), "inc": dist.Delta(1.0)}
    found = define_problem(inputs / "short_arc.csv", priors=priors, **USUAL).parameters.priors
    expected, prior = stats.truncnorm(-1 / 3, 3, 0.1, 0.3), found["ecc", 0]
    assert stats.kstest(prior.sample(np.random.default_rng(0), 5000), expected.cdf).pvalue > 0.01
    x = np.array([-0.1, 0.2, 0.9])
    np.testing.assert_allclose(prior.log_density(x), expected.logpdf(x), atol=0.005)
    assert found["inc", 0].value == 1


def configured(tmp_path, table, text, **model):
    (tmp_path / "fit.toml").write_text(text)
    return define_problem(table, **(model or USUAL), **read_config(tmp_path / "fit.toml"))


def test_a_configuration_is_in_degrees_and_can_single_out_one_instrument(tmp_path, inputs):
    text = """
        tau_epoch = 50000
        [priors]
        pan = { uniform = [100, 160] }
        jitter = { fixed = 0 }
        "jitter.B" = { truncated_normal = [0, 0.01, 0, 0.02] }
    """
    model = {"star_mass": (1.15, 0.05), "parallax": (40, 0)}
    problem = configured(tmp_path, inputs / "large_gamma.csv", text, **model)
    priors = problem.parameters.describe()
    assert priors["pan.1"]["high"] == pytest.approx(math.radians(160))
    assert (priors["jitter.A"]["value"], priors["jitter.B"]["high"]) == (0, 0.02)
    assert priors["plx"]["value"] == 40 and problem.data.tau_epoch == 50000


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("walkers = 3", "walkers"),
        ("tau_epoch = 'soon'", "tau_epoch"),
        ("[priors", "TOML"),
        ("priors.eccentricity = { fixed = 0 }", "eccentricity"),
        ("priors.ecc = { beta = [1, 3] }", "priors.ecc"),
        ("priors.ecc = { uniform = [1] }", "[low, high]"),
        ("priors.ecc = { uniform = [0, 1.5] }", "'ecc.1'"),
        ("priors.ecc = { fixed = 1 }", "'ecc.1'"),
        ("priors.ecc.2 = { fixed = 0 }", "'ecc.2'"),
        ("priors.sma = { log_uniform = [0, 10] }", "'sma.1'"),
        ("priors.sma = { uniform = [10, 5] }", "'sma.1'"),
        ("priors.inc = { normal = [400, 1] }", "180 degrees"),
        ("priors.pan = { uniform = [0, 720] }", "one full turn"),
        ("priors.jitter = { fixed = 0 }", "'jitter'"),
        ("velocity_frame = 'barycentre'", "--star-mass"),
        ("reference_instrument = 'A'", "--calibrate"),
    ],
)
def test_a_faulty_configuration_is_refused_by_name(tmp_path, inputs, text, named):
    with pytest.raises(InputError, match=re.escape(named)):
        configured(tmp_path, inputs / "short_arc.csv", text)


def test_the_stars_velocities_are_never_ignored(inputs):
    with pytest.raises(InputError, match="--star-mass"):
        define_problem(inputs / "large_gamma.csv", **USUAL)


def test_a_table_past_the_limit_is_refused(inputs):
    table = pd.concat([pd.read_csv(inputs / "clean_seppa.csv")] * 1300)
    with pytest.raises(InputError, match="at most 10,000"):
        define_problem(table.assign(epoch=np.linspace(5e4, 6e4, len(table))), **USUAL)
