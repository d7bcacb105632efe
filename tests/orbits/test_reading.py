import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exo_lib.errors import InputError
from exo_lib.orbits.reading import read_observations

DATA = Path(__file__).parents[2] / "data" / "orbits"
SYSTEMS = list(pd.read_csv(DATA / "systems.csv").itertuples())


def to_frame(observations):
    """A row for each measurement, with all that was read of it but the objects' own numbers."""
    groups = asdict(observations)
    del groups["objects"]
    return pd.concat(
        {
            kind: pd.concat({name: pd.DataFrame(array) for name, array in group.items()}, axis=1)
            for kind, group in groups.items()
            if len(group["epoch"])
        }
    )


def same(one, other, **tolerance):
    assert one.objects == other.objects
    pd.testing.assert_frame_equal(to_frame(one), to_frame(other), **tolerance)


@pytest.mark.parametrize("system", SYSTEMS, ids=lambda system: system.file)
def test_real_tables_are_read_whole_and_their_wrong_units_noticed(system):
    scale = {"mass": system.mass, "parallax": system.parallax}
    frame = pd.read_csv(DATA / system.file, comment="#")
    observations = read_observations(DATA / system.file, **scale)
    assert len(to_frame(observations)) == len(frame)
    same(observations, read_observations(frame), check_exact=False)
    for pattern, factor, unit in [("^(raoff|decoff|sep)(_err)?$", 1e-3, "arcsec"),
                                  ("^pa(_err)?$", np.pi / 180, "rad")]:  # fmt: skip
        if (columns := frame.filter(regex=pattern).dropna(how="all")).size:
            with pytest.raises(InputError, match=f"look like {unit}"):
                read_observations(frame.assign(**(columns * factor)), **scale)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("decimal_years", {}),
        ("arcsec_units", {"position_unit": "arcsec"}),
        ("pa_in_radians", {"angle_unit": "rad"}),
    ],
)
def test_other_units_give_the_baseline(inputs, name, options):
    baseline = read_observations(inputs / "clean_seppa.csv")
    same(read_observations(inputs / f"{name}.csv", **options), baseline, rtol=1e-7, atol=0.02)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("arcsec_units", "--position-unit arcsec"),
        ("pa_in_radians", "--angle-unit rad"),
        ("blank_error", "line 4, column 'sep_err'"),
        ("nan_value", "line 4, column 'sep'"),
        ("correlation_minus_one", "line 5, column 'radec_corr'"),
        ("stellar_astrometry", "line 10, column 'object'.*star"),
    ],
)
def test_faulty_files_are_refused(inputs, name, message):
    with pytest.raises(InputError, match=message):
        read_observations(inputs / f"{name}.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns="pa_err"), "no column 'pa_err'"),
        (lambda f: f.drop(columns="epoch"), "no column 'epoch'"),
        (lambda f: f.drop(columns="epoch").assign(year=2012, month=3), "join the year"),
        (lambda f: f.assign(sep_err=0), "above zero"),
        (lambda f: f.assign(object=1.5), "companion's number"),
        (lambda f: f.assign(rv=1, rv_err=1).drop(columns="object"), "whose the velocities"),
        (lambda f: f.assign(rv=f.sep * 9, rv_err=5), "--velocity-unit m/s"),
        (lambda f: pd.concat([f, pd.DataFrame({"epoch": [5e4], "object": 1})]), "row 9: no pos"),
        (lambda f: pd.concat([f, f[:1].assign(sep=0.5, sep_err=0.002, pa_err=0.3)]), "row 9.*arcs"),
        (lambda f: f.rename(columns={"sep": "sep (au)"}), "'au' is no unit"),
    ],
)
def test_faults_of_other_kinds(inputs, change, message):
    with pytest.raises(InputError, match=message):
        read_observations(change(pd.read_csv(inputs / "clean_seppa.csv")))


def test_units_in_the_header_are_used(inputs):
    frame = pd.read_csv(inputs / "arcsec_units.csv").rename(columns={"sep": "Sep [arcsec]"})
    same(read_observations(frame), read_observations(inputs / "clean_seppa.csv"))


def test_forms_objects_and_notices(inputs, caplog):
    caplog.set_level(logging.INFO)
    both = read_observations(inputs / "both_forms_one_row.csv").positions
    assert len(both) == 8 and not both.polar.any() and "RA/Dec is used" in caplog.text
    read_observations(inputs / "decimal_years.csv")
    assert "years, from 2012-03-14" in caplog.text
    second = read_observations(inputs / "object_two_only.csv")
    assert second.objects == (2,) and not second.positions.companion.any()
    alone = read_observations(inputs / "rv_only.csv")
    assert (alone.objects, len(alone.positions), len(alone.star_velocities)) == ((1,), 0, 24)


def test_the_quant_form():
    generic = {
        "epoch": [56000, 56001, 56002],
        "object": [1, 2, 0],
        "quant1": [100, 200, 3],
        "quant1_err": [1, 2, 0.1],
        "quant2": [-50, 40, np.nan],
        "quant2_err": [3, 4, np.nan],
        "quant12_corr": [0.5, np.nan, np.nan],
        "quant_type": ["radec", "seppa", "rv"],
    }
    observations = read_observations(generic)
    assert observations.positions.value.tolist() == [[100, -50], [200, 40]]
    assert observations.positions.polar.tolist() == [False, True]
    assert observations.positions.correlation.tolist() == [0.5, 0]
    assert observations.star_velocities.value.tolist() == [3]


@given(st.floats(0.02, 2), st.floats(2, 100), st.integers(4, 30), st.integers(0, 99))
def test_tight_interferometric_binaries_are_not_taken_for_arcsec(sma, parallax, rows, seed):
    epoch = 56000 + np.random.default_rng(seed).uniform(0, 1500, rows)
    angle, radius = 2 * np.pi * epoch / (365.25 * np.sqrt(sma**3 / 2)), sma * parallax
    table = {"epoch": epoch, "raoff": radius * np.sin(angle), "decoff": radius * np.cos(angle) / 2}
    table |= dict.fromkeys(("raoff_err", "decoff_err"), np.full(rows, 0.005))
    assert len(read_observations(table, mass=2, parallax=parallax).positions) == rows


def test_a_short_arc_just_east_of_north_is_not_taken_for_radians(inputs):
    frame = pd.read_csv(inputs / "short_arc.csv").eval("pa = pa - 12.5")
    assert read_observations(frame).positions.value[:, 1].max() < 2 * np.pi
