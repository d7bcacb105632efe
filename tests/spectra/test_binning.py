import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import make_interp_spline

from exo_lib.errors import InputError
from exo_lib.spectra import bin_spectra, read_simulations


@given(st.integers(0, 1000), st.integers(0, 30), st.integers(0, 30))
def test_heights_and_errors_are_those_of_the_interpolants_integral(seed, samples, cuts):
    rng = np.random.default_rng(seed)
    wavelength, edges = (np.union1d([1, 3], rng.uniform(1, 3, n)) for n in (samples, cuts))
    value, error = rng.random((2, len(wavelength)))
    area = make_interp_spline(wavelength, np.eye(len(value)), k=1).antiderivative()(edges)
    weights = np.diff(area, axis=0) / np.diff(edges)[:, None]
    table = bin_spectra({"x": [0]}, [(wavelength[::-1], value[::-1], error[::-1])], edges)
    np.testing.assert_allclose(table.filter(like="bin_").iloc[0], weights @ value)
    np.testing.assert_allclose(table.filter(like="sd_").iloc[0], np.sqrt(weights**2 @ error**2))


def test_the_result_is_a_table_of_simulations():
    frame = pd.DataFrame({"wavelength": [0.5, 5], "value": [2, 2]})
    table = bin_spectra({"x": [0, 1]}, [([1, 4], [1, 4]), frame], [1, 2, 4])
    assert list(table) == ["x", "bin_1.4142", "bin_2.8284"]
    assert read_simulations(table).y.tolist() == [[1.5, 3], [2, 2]]


@pytest.mark.parametrize(
    ("spectrum", "edges", "message"),
    [
        (([1, 2], [1, 1]), [1, 3], "spans 1 to 2 micron"),
        (([1, 2], [1, np.nan]), [1, 2], "point 2"),
        (([1, 2], [1]), [1, 2], "equally long"),
        (([1, 2], [1, 1]), [2, 1], "rising"),
    ],
)
def test_bad_spectra_are_refused(spectrum, edges, message):
    with pytest.raises(InputError, match=message):
        bin_spectra({"x": [0]}, [spectrum], edges)
