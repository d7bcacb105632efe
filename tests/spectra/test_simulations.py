import numpy as np
import pytest

from exo_lib.errors import InputError
from exo_lib.spectra import read_simulations, read_spectrum
from exo_lib.spectra.points import read_points
from exo_lib.spectra.repeats import merge_repeats


def test_columns_are_sorted_into_parameters_bins_errors_and_constants(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("T,sd_1.50,g,BIN_0.5,bin_1.5\n1,0.1,9.8,2,3\n5,,9.8,,4\n2,,9.8,4,5\n")
    table = read_simulations(path, bounds={"t": (0, 3)})
    assert (table.parameters, table.bins, table.fixed) == (("T",), ("0.5", "1.5"), {"g": 9.8})
    assert table.y.tolist() == [[2, 3], [4, 5]] and table.sd.tolist() == [[0, 0.1], [0, 0]]
    assert (table.rows.tolist(), table.failed.tolist()) == ([1, 3], [[5]])
    assert table.bounds.tolist() == [[0, 3]]


def test_labels_are_not_parameters():
    runs = {"Name": ["Earth", "Mars"], "run": [1, 2], "x": [0, 1], "bin_1": [0, 1]}
    runs |= {"Run No.": [7, 8], "file": ["a.out", "b.out"], "made": ["2024-01-01", "2024-01-02"]}
    assert read_simulations(runs | {"NO": [1, 2]}).parameters == ("x", "NO")


def test_a_spreadsheets_names_and_fortrans_numbers(tmp_path):
    path = tmp_path / "é.csv"
    path.write_text("x;Bin 0,55;bin_2um;SD 0,55\n1,0D+01;1;2;0,1\n2;3;4;0,2\n3;n/a;1;1\n")
    table = read_simulations(path)
    assert (table.bins, table.x.tolist(), table.failed.tolist()) == (
        ("0.55", "2"),
        [[10], [2]],
        [[3]],
    )
    assert table.sd.tolist() == [[0.1, 0], [0.2, 0]]


def test_one_column_cannot_stand_for_two_parameters():
    runs = read_simulations({"M": [0, 1], "m": [1, 0], "bin_1": [0, 1]})
    with pytest.raises(InputError, match="either of two"):
        read_points({"m": [0.5]}, runs)


def test_a_spectrums_stated_units_count():
    for unit, wavelength in (("nm", 550), ("Å", 5500), ("µm", 0.55), ("Microns", 0.55)):
        columns = {f"Wavelength ({unit})": [wavelength], "value [%]": [1], "error (1 sigma)": [1]}
        assert read_spectrum(columns).wavelength == pytest.approx([0.55])
    with pytest.raises(InputError, match="in % and the errors in ppm"):
        read_spectrum({"wavelength": [1], "value [%]": [1], "error [ppm]": [1]})
    with pytest.raises(InputError, match="'cm-1' is no unit"):
        read_spectrum({"wavelength [cm-1]": [1], "value": [1], "error": [1]})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [0, 1], "z": [np.nan] * 2, "bin_1": [0, 1]}, "'z' is empty"),
        ({"x": [0, 1]}, "no bin columns"),
        ({"bin_1": [0, 1]}, "no parameter columns"),
        ({"x": [0, 1], "bin_red": [0, 1]}, "names no wavelength"),
        ({"x": [0, 1], "bin_1": [0, 1], "bin_1.0": [0, 1]}, "same wavelength"),
        ({"x": [0, 1], "bin_1": [0, 1], "sd_2": [1, 1]}, "no bin at its wavelength"),
        ({"x": [0, 1], "bin_1": [0, 1], "sd_1": [1, -1]}, "row 2, column 'sd_1'"),
        ({"x": [0, 0, 1], "bin_1": [0, 1, np.nan]}, "fewer than two"),
        ({"x": ["Earth", 1], "bin_1": [0, 1]}, "'Earth' is not a number"),
        ({"x": [0, 1], "z": ["10%", "20%"], "bin_1": [0, 1]}, "'10%' is not a number"),
        ({"x": [0, 1], "z": ["#REF!"] * 2, "bin_1": [0, 1]}, "'#REF!' is not a number"),
        ({"x": [0, 1, 2], "z": ["ice", "ice", "sea"], "bin_1": [0, 1, 2]}, "'z' holds words"),
        ({"x": [0, 1], "bin_1": [0, 1], "err_1": [1, 2]}, "Name it sd_1"),
        ({"name": ["a", "b", "Total"], "x": [1, 2, 3], "bin_1": [1, 2, 3]}, "data row 3.*summary"),
    ],
)
def test_bad_tables_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_simulations(columns)


def test_identical_repeats_count_once_and_conflicts_are_named(caplog):
    runs = {"x": [0, 1, 0, 2, 1], "bin_1": [1, 2, 1, 3, 2.4], "sd_1": [0.1, 0, 0.1, 0, 0]}
    table = merge_repeats(read_simulations(runs), noise=0.01)
    assert table.notes["repeated_rows"] == [[1, 3]] and table.notes["conflicting_rows"] == [[2, 5]]
    assert "conflict beyond the noise: data rows 2 and 5" in caplog.text
    np.testing.assert_allclose([table.y[:, 0], table.sd[:, 0]], [[1, 2.2, 3], [0.1, 0.2, 0]])
    assert merge_repeats(read_simulations(runs), noise=0.3).notes["conflicting_rows"] == []


def test_repeated_measurements_give_the_weighted_mean():
    runs = {"x": [0, 0, 1], "bin_1": [1, 2, 3], "sd_1": [1, 2, 1]}
    table = merge_repeats(read_simulations(runs), noise=1e-9)
    assert (table.y[0, 0], table.sd[0, 0]) == pytest.approx((1.2, 1.25**-0.5))


def test_every_bad_row_of_a_spectrum_is_named():
    spectrum = {"wavelength": [1, 2, 3], "value": [1, np.nan, -1], "error": [1, 1, 0]}
    with pytest.raises(InputError, match=r"'value'.*data row 2.*'error'.*data row 3"):
        read_spectrum(spectrum)
