"""Observations on other wavelengths than the table's."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exo_lib import spectra
from exo_lib.errors import InputError
from exo_lib.spectra.rebinning import bin_edges, rebin

INPUTS = Path(__file__).parents[1] / "data" / "spectra"


def table(centres):
    return spectra.read_simulations({"x": [0, 1]} | {f"bin_{c}": [c, c**2] for c in centres})


def observe(wavelength, error=1.0):
    wavelength = np.asarray(wavelength, dtype=float)
    return spectra.Spectrum(wavelength, 3 * wavelength, error * np.ones(len(wavelength)))


@pytest.mark.parametrize("space", [np.linspace, np.geomspace])
def test_even_edges_are_recovered(space):
    points = space(0.4, 2.5, 21)
    np.testing.assert_allclose(bin_edges(points[1::2]), [points[:-1:2], points[2::2]])


def test_the_same_wavelengths_in_any_order_pass_unchanged():
    found = rebin(observe([2, 1.001, 3]), table([3, 1, 2]))
    np.testing.assert_array_equal(found.operator, np.eye(3)[[1, 2, 0]])
    np.testing.assert_allclose(found.spectrum.value, [3.003, 6, 9])
    np.testing.assert_allclose(found.interpolation_error, 0, atol=1e-12)


@given(st.integers(2, 30))
def test_finer_points_are_averaged_with_their_errors(each):
    found = rebin(observe(0.5 + (np.arange(3 * each) + 0.5) / each), table([1, 2, 3]))
    np.testing.assert_allclose(found.spectrum.value, [3, 6, 9])
    np.testing.assert_allclose(found.spectrum.error, each**-0.5)
    np.testing.assert_array_equal(found.operator, np.eye(3))


def test_uneven_errors_do_not_bias_a_bin():
    found = rebin(observe([1.75, 2.25], np.array([0.1, 1])), table([1, 2, 3]))
    assert found.spectrum.value == pytest.approx([6])


def test_repeated_wavelengths_are_weighed_by_precision():
    spectrum = spectra.Spectrum(np.array([2.0, 2.0]), np.array([0.0, 5.0]), np.array([1.0, 2.0]))
    found = rebin(spectrum, table([1, 2, 3])).spectrum
    assert (found.value[0], found.error[0]) == pytest.approx((1, 0.8**0.5))


def test_a_point_between_bins_is_interpolated_with_an_error():
    found = rebin(observe([1.25]), table([1, 2, 3]))
    np.testing.assert_allclose(found.operator, [[0.75, 0.25, 0]])
    assert found.interpolation_error == pytest.approx([0.25 * 0.75 / 2**0.5])


def test_nothing_is_extrapolated_past_an_end_or_into_a_hole():
    found = rebin(observe([0.7, 2, 3.3, 11, 21, 22.3]), table([1, 2, 3, 20, 21, 22]))
    assert found.uncovered.tolist() == [1, 3, 4, 6]


def test_uncovered_points_are_named(caplog):
    runs = spectra.read_simulations(INPUTS / "base_grid.csv")
    found = rebin(spectra.read_spectrum(INPUTS / "observed_beyond_bins.csv"), runs)
    assert "rows 1 and 8, at 0.3, 2.3 micron" in caplog.text
    np.testing.assert_array_equal(found.operator, np.eye(6))


def test_a_spectrum_in_nanometres_is_refused():
    with pytest.raises(InputError, match="micron"):
        rebin(observe([1000, 2000]), table([1, 2, 3]))
