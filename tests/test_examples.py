"""The tables inside the package."""

from pathlib import Path

import pytest

from exo_lib import InputError, spectra
from exo_lib.examples import example_path


def test_orbit_example_is_the_books_table():
    original = Path(__file__).parent.parent / "data" / "orbits" / "betaPic.csv"
    assert example_path("betaPic.csv").read_bytes() == original.read_bytes()


def test_spectra_example_is_a_table_of_runs():
    assert spectra.read_simulations(example_path("cloud_runs.csv")).y.shape == (11, 20)


def test_unknown_name_lists_the_examples():
    with pytest.raises(InputError, match=r"betaPic\.csv, cloud_runs\.csv"):
        example_path("betaPic")
