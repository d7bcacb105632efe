import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exo_lib.errors import InputError
from exo_lib.tables import files, read_table, write_table

CLEAN = "epoch,sep_err,name\n56000,1.5,Né\n56400,0.25,B\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("données [1]") / "table.csv"

    def save_and_read(content, **keywords):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **keywords)

    return save_and_read


@pytest.mark.parametrize("expect", [None, {"epoch", "sep_err"}.__contains__])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\r\n") + ",,,\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("56", "56\u00a0"),
        CLEAN.replace("epoch,sep_err", " Epoch , Sep Err (mas)"),
        CLEAN.replace("name\n", "name\nd,[mas],\n"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("Né\n", 'Né\n\n# 56100,"9,X\n'),
        "Astrometry of a star,,\n,,\n" + CLEAN,
        "Table 2, from the paper\n" + CLEAN,
        "sep=,\n" + CLEAN,
        "# epoch,sep_err,old name\n" + CLEAN,
        "# " + CLEAN.replace(",", " "),
        "```csv\n" + CLEAN + "```\n",
    ],
)
def test_ordinary_files_give_the_clean_result(read, content, expect):
    table = read(content, expect=expect)
    assert table.numbers(table.find("epoch")).tolist() == [56000, 56400]
    assert table.numbers(table.find("sep_err")).tolist() == [1.5, 0.25]
    assert table.text(table.find("name")) == ["Né", "B"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "no row of column names"),
        ("a,b,a\n1,2,3\n", "2 columns are named 'a'"),
        ("a,b\n1,2\n1,5,2\n", "line 3: 3 values under 2"),
        ("a b c\n1 2 3\n1 2 3\n1 3\n", "line 4: 2 values under 3"),
        ('a,b\n1,"x\n2,y\n', "line 2.*quotation"),
        ("# note\na,b\n1,2\nabout 3,4\n", "line 4, column 'a': 'about 3' is not a number"),
        ("a,b\n1,2\n#DIV/0!,4\n", "line 3, column 'a'"),
        ("a,b\n#N/A,2\n1,4\n", "line 2, column 'a'"),
        ("a,b\n1_0,2\n", "not a number"),
        ("a,b\ninf,2\n", "infinite"),
        ("a;b\n1,234;2\n", "decimal mark or a thousands"),
        ("a;b\n1,5;2.5\n", "decimal mark or a thousands"),
        ("a,b\n1,é\n".encode("utf-16"), "not UTF-8"),
        ("# %ECSV 1.0\n# ---\nnothing\n", "not a valid ECSV"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers("a")


def test_missing_values_are_nan_even_in_the_first_row(read):
    table = read("a,b\nnan,nan\n,1\nN/A,2\n3\n")
    np.testing.assert_array_equal(table.numbers("a"), [np.nan] * 3 + [3])


def test_wrong_path_and_size(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"nothing\.csv: No such file"):
        read_table(tmp_path / "nothing.csv")
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        read(CLEAN)


@pytest.mark.parametrize("kind", ["ascii.ecsv", "ascii.mrt"])
def test_astropy_formats_keep_units_and_gaps(read, kind):
    from astropy.table import MaskedColumn, Table

    source = Table({"sep": MaskedColumn([1.5, 2.5], mask=[False, True], unit="arcsec")})
    source["name"] = ["GPI", "NACO"]
    source.write(text := io.StringIO(), format=kind)
    table = read(text.getvalue())
    np.testing.assert_array_equal(table.numbers("sep"), [1.5, np.nan])
    assert (table.unit("sep"), table.text("name")) == ("arcsec", ["GPI", "NACO"])


def test_frames_and_mappings():
    table = read_table(pd.DataFrame({"a": [0.1, None], "b": ["x", None]}))
    assert (table.text("a"), table.text("b")) == (["0.1", ""], ["x", ""])
    assert table.where(1, "a") == "the table, data row 2, column 'a'"
    with pytest.raises(InputError, match="differ in length"):
        read_table({"a": [1], "b": [1, 2]})


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    names = ["=1+1", "-x", "#5", "é,;"]
    write_table(pd.DataFrame({"name": names, "x": [-1.0, 2, 3, 4]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8-sig").splitlines()[1] == "'=1+1,-1.0"
    assert read_table(tmp_path / "t.csv").text("name") == names


@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1),
    separator=st.sampled_from(",;\t| "),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    title=st.sampled_from(["", "My runs\n\n", "# a, b\n"]),
)
def test_any_numbers_read_back_exactly(read, rows, separator, quoting, title):
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows(
        [["a", "b", "c"], *rows]
    )
    table = read(title + text.getvalue())
    assert list(zip(*(table.numbers(name) for name in "abc"), strict=True)) == rows


@given(st.text(alphabet='ab01.,;-\t\n "#e\x00', max_size=60))
def test_any_text_is_a_table_or_a_clear_refusal(read, text):
    try:
        table = read(text)
        assert all(len(table.numbers(column)) == len(table) for column in table.columns)
    except InputError as error:
        assert "table.csv" in str(error)
