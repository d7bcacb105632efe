from datetime import datetime

import numpy as np
import pytest
from astropy.table import Column, QTable
from astropy.time import Time
from hypothesis import given
from hypothesis import strategies as st

from exo_lib.errors import InputError
from exo_lib.orbits.dates import mjd_to_iso, read_dates
from exo_lib.orbits.reading import read_observations

SPELLINGS = ["%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%Y %b %d", "%Y%m%d", "%d-%b-%Y"]


@given(st.dates(datetime(1700, 1, 1).date(), datetime(2200, 1, 1).date()))
def test_every_spelling_agrees_with_astropy(date):
    time = Time(date.isoformat(), scale="tt")
    spelt = [date.strftime(spelling) for spelling in SPELLINGS] + [time.jd, time.jyear, date]
    np.testing.assert_allclose(read_dates(spelt), time.mjd, atol=1e-6)
    assert read_dates(date.strftime("%d/%m/%Y"), "day-first") == time.mjd
    assert read_dates(date.strftime("%m/%d/%Y"), "month-first") == time.mjd
    assert mjd_to_iso(time.mjd) == date.isoformat()


@pytest.mark.parametrize(
    ("dates", "stated", "expected"),
    [
        (["2012-03-14T14:00+02:00", "2012 Mar 14.25"], None, [56000.5, 56000.25]),
        (["01.04.2012", "14.03.2012"], None, [56018, 56000]),
        (["4/1/2012", "3/14/2012"], None, [56018, 56000]),
        ([-5715.05, 2012.0, 59000], None, [-5715.05, 2012.0, 59000]),
        ([2012.0], "mjd", [2012.0]),
        ([40982], "excel", [56000]),
        (["2012,1985"], None, [56000.002125]),
    ],
)
def test_known_dates(dates, stated, expected):
    np.testing.assert_allclose(read_dates(dates, stated), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2024"], "day or the month first"),
        (["14/03/2012", "03/15/2012"], "item 2"),
        ([56000, 2012.5], "looks like a year"),
        *[([text], "not a complete date") for text in ("2012-03", "14/03/12", "2012-14-03", "May")],
        ([40982, 41382], "spreadsheet's day numbers"),
        ([6000.5, 7000.5], "less 2450000"),
        ([1.3e9], "outside the years"),
        ([56000, ""], "no date"),
    ],
)
def test_ambiguous_dates_are_refused(dates, message):
    with pytest.raises(InputError, match=message):
        read_dates(dates)


def epoch_of(columns, **options):
    table = columns | {"object": [0], "rv": [1.0], "rv_err": [0.1]}
    return read_observations(table, **options).star_velocities.epoch[0]


@pytest.mark.parametrize(
    "columns",
    [
        {"BJD_TDB": [2459000.75]},
        {"BJD-2457000": [2000.75]},
        {"epoch (JD - 2,400,000)": [59000.75]},
        {"MJD [JD-2400000.5]": [59000.25]},
        {"Time": Column([2000.75], description="Barycentric Julian Date minus 2457000")},
        QTable({"epoch": Time([Time(59000.25, format="mjd").byear], format="byear")}),
    ],
)
def test_what_a_heading_says_of_its_dates_counts(columns):
    assert epoch_of(dict(columns)) == pytest.approx(59000.25, abs=1e-6)


def test_shortened_julian_dates_do_not_pass_for_years_or_modified_ones():
    for columns in ({"bjd": [2000.75]}, {"JD": [59000.75]}, {"time": [2500.75]}):
        with pytest.raises(InputError, match="BJD-2457000"):
            epoch_of(columns)
    assert epoch_of({"JD": [59000.75]}, date_format="mjd") == 59000.75
