import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.interpolate import PchipInterpolator

from exo_lib.spectra.pchip import ordered_knots, pchip, pchip_slopes

# Small whole numbers bring flat stretches, turning points and limited end slopes.
heights = st.integers(-3, 3).map(float) | st.floats(-10, 10).map(lambda h: round(h, 6))


@given(st.lists(st.tuples(st.floats(0.01, 5), heights), min_size=2, max_size=9))
def test_values_and_slopes_equal_scipys(pairs):
    gaps, y = np.transpose(pairs)
    knots = np.cumsum(gaps)
    x = np.union1d(np.linspace(knots[0], knots[-1], 50), knots)
    expected = PchipInterpolator(knots, y)
    np.testing.assert_allclose(pchip(knots[:, None], y[:, None], x)[:, 0], expected(x), atol=1e-10)
    np.testing.assert_allclose(pchip_slopes(knots, y), expected(knots, 1), atol=1e-9)


def test_compiled_batches_equal_scipy():
    rng = np.random.default_rng(0)
    knots, y, x = ordered_knots(rng.random((4, 50)), 0.1), rng.random((6, 50)), rng.random(7)
    with jax.enable_x64(True):
        curves = np.asarray(jax.jit(pchip)(jnp.asarray(knots), y, x))
    expected = [PchipInterpolator(k, h)(x) for k, h in zip(knots.T, y.T, strict=True)]
    np.testing.assert_allclose(curves.T, expected, atol=1e-12)


@given(st.lists(st.floats(1e-300, 1), max_size=10), st.floats(0, 1))
def test_knots_are_always_ordered_and_apart(unit, share):
    spacing = share / (len(unit) + 1)
    knots = ordered_knots(np.reshape(unit, (-1, 1)), spacing)[:, 0]
    assert (knots[0], knots[-1]) == (0, 1)
    assert np.diff(knots).min() >= spacing - 1e-14


@pytest.mark.parametrize("knot", range(4))
def test_the_knots_prior_is_what_rejection_sampling_gives(knot):
    rng = np.random.default_rng(1)
    trials = np.sort(rng.random((4, 100_000)), axis=0)
    kept = trials[:, np.diff(trials, axis=0, prepend=0, append=1).min(axis=0) >= 0.1]
    direct = ordered_knots(rng.random((4, 5000)), 0.1)[1:-1]
    assert stats.ks_2samp(direct[knot], kept[knot]).pvalue > 0.001
