"""A retrieval's priors against SciPy's distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from exo_lib import spectra
from exo_lib.errors import InputError
from exo_lib.spectra.priors import build_prior, resolve_priors

FREE = spectra.read_simulations({"a": [1, 100, 3], "b": [0, 1, 1], "bin_1": [1, 2, 3]})
TIED = spectra.read_simulations(
    pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(3), 12), columns=[*"abc"]).assign(
        bin_1=np.arange(12)
    ),
    bounds=dict.fromkeys("abc", (0, 1)),
)


def prior(table, **given):
    return build_prior(table, resolve_priors(table, given))


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ((5, 7), stats.uniform(5, 2)),
        (spectra.LogUniform(1, 100), stats.loguniform(1, 100)),
        (spectra.Normal(3, 2), stats.truncnorm(-1, 48.5, 3, 2)),
    ],
)
def test_quantiles(choice, expected):
    unit = np.linspace(0.001, 0.999, 50)
    x, allowed = prior(FREE, A=choice, b=0.25)(unit[None])
    np.testing.assert_allclose(x, [expected.ppf(unit), np.full(50, 0.25)])
    assert allowed.all()


def test_tied_fractions_are_uniform_on_their_simplex():
    tied = prior(TIED)
    x = tied(tied.sample(np.random.default_rng(0), 3000))[0]
    np.testing.assert_allclose(x.sum(axis=0), 1)
    assert np.exp(tied.log_share) == pytest.approx(0.5, abs=0.005)
    assert min(stats.kstest(row, stats.beta(1, 2).cdf).pvalue for row in x) > 0.01


def test_fixing_a_tied_fraction_leaves_the_rest_to_the_others():
    tied = prior(TIED, b=0.6)
    x = tied(tied.sample(np.random.default_rng(0), 100))[0]
    assert tied.dimension == 1
    np.testing.assert_allclose(x[0] + x[2], 0.4)


@pytest.mark.parametrize(
    ("table", "given", "words"),
    [
        (FREE, {"z": 1}, "are a, b"),
        (FREE, {"a": 101}, "1 to 100"),
        (FREE, {"a": (0, 5)}, "1 to 100"),
        (FREE, {"a": (5, 5)}, "low, then high"),
        (FREE, {"a": "five"}, "Give a number"),
        (FREE, {"b": spectra.LogUniform(0, 1)}, "positive limits"),
        (FREE, {"b": spectra.Normal(9, 0.1)}, "mean near"),
        (FREE, {"a": 2, "A": 3}, "two priors"),
        (FREE, {"a": 2, "b": 1}, "Every parameter is fixed"),
        (TIED, {"a": 0.5, "b": 0.5, "c": 0.5}, "break the table's tie"),
        (TIED, {"a": (0.8, 1), "b": (0.8, 1)}, "no room"),
        (TIED, dict.fromkeys("abc", spectra.Normal(0.3, 0.1)), "uniform prior"),
    ],
)
def test_bad_priors_are_refused(table, given, words):
    with pytest.raises(InputError, match=words):
        prior(table, **given)
