import arviz
import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from exo_lib.inference.diagnostics import diagnose


def walkers(correlation, seed=0, steps=256):
    """Stationary AR(1) chains, as (run, step, walker)."""
    noise = np.random.default_rng(seed).normal(size=(4, steps + 200, 128))
    return signal.lfilter([1], [1, -correlation], noise, axis=1)[:, 200:]


@pytest.mark.parametrize("correlation", [0.3, 0.7, 0.9])
def test_ess_matches_the_closed_form(correlation):
    values = walkers(correlation)
    expected = values.size * (1 - correlation) / (1 + correlation)
    assert diagnose([values]).ess == pytest.approx(expected, rel=0.2)


def test_walkers_that_never_move_count_once_each():
    stuck = np.repeat(walkers(0, steps=1), 100, axis=1)
    assert diagnose([stuck]).ess == pytest.approx(4 * 128, rel=0.1)


@pytest.mark.parametrize(("shift", "stretch"), [(0, 1), (0.5, 1), (0, 2)])
def test_r_hat_matches_arviz(shift, stretch):
    values = walkers(0.5, steps=32)
    values[0] = values[0] * stretch + shift
    chains = xarray.Dataset({"x": (("chain", "draw"), values.reshape(4, -1))})
    assert diagnose([values]).r_hat == pytest.approx(float(arviz.rhat(chains)["x"]), abs=0.003)


def test_a_small_offset_of_one_run_lowers_the_ess_though_r_hat_passes():
    values = walkers(0)
    values[0] += 0.1
    diagnosis = diagnose([values])
    assert diagnosis.r_hat < 1.01 and diagnosis.ess < 0.05 * diagnosis.walker_ess


@given(st.integers(0, 1000))
def test_a_rising_transformation_changes_nothing(seed):
    values = walkers(0.5, seed, steps=4)
    assert diagnose([np.exp(values)]) == diagnose([values])


def test_draws_that_are_not_numbers_never_pass():
    values = walkers(0)
    values[0, 0, 0] = np.nan
    assert not diagnose([values]).meets(1)
