"""Sobol designs and tied parameters."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from exo_lib import spectra
from exo_lib.errors import InputError
from exo_lib.spectra.ties import fill_domain, find_ties

BOUNDS = {"a": (-2, 2), "b": (10, 11), "c": (0, 1)}


def runs(x, **settings):
    frame = pd.DataFrame(x, columns=[f"p{i}" for i in range(x.shape[1])])
    return spectra.read_simulations(frame.assign(bin_1=np.arange(len(x))), **settings)


def test_a_design_has_one_run_in_each_stratum_and_extends():
    design = spectra.sobol_design(BOUNDS, 64, seed=3)
    for name, ends in BOUNDS.items():
        assert (np.histogram(design[name], 64, ends)[0] == 1).all()
    pd.testing.assert_frame_equal(spectra.sobol_design(BOUNDS, 5, seed=3), design[:5])


@pytest.mark.parametrize(("bounds", "count"), [({}, 4), ({"a": (1, 1)}, 4), (BOUNDS, 0)])
def test_bad_designs_are_refused(bounds, count):
    with pytest.raises(InputError):
        spectra.sobol_design(bounds, count)


@pytest.mark.parametrize(("count", "decimals"), [(3, 12), (6, 12), (30, 2)])
def test_fractions_are_found_tied(count, decimals):
    rng = np.random.default_rng(0)
    x = np.c_[rng.random(count), rng.dirichlet(np.ones(3), count).round(decimals)]
    assert find_ties(runs(x)).involved.tolist() == [False, True, True, True]


@pytest.mark.parametrize("count", [2, 5, 6, 8, 14, 40])
def test_free_parameters_are_not(count):
    for seed in range(20):
        assert not find_ties(runs(np.random.default_rng(seed).random((count, 5)))).involved.any()


def test_a_simplex_is_filled_uniformly():
    rng = np.random.default_rng(0)
    table = runs(rng.dirichlet(np.ones(4), 20), bounds={f"p{i}": (0, 1) for i in range(4)})
    x = fill_domain(table, 2000, rng)
    np.testing.assert_allclose(x.sum(axis=1), 1)
    assert stats.kstest(x[:, 0], stats.beta(1, 3).cdf).pvalue > 0.01
