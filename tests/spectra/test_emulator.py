"""The emulator through its public interface, on tables whose truth is known."""

import functools
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from exo_lib import spectra
from exo_lib.errors import InputError

INPUTS = Path(__file__).parents[1] / "data" / "spectra"
WAVELENGTHS = np.linspace(0.5, 2.0, 6)
UNIT = {"a": (0, 1), "b": (0, 1)}
POINTS = np.random.default_rng(1).random((400, 2))


@functools.cache
def fitted(name):
    return spectra.fit(INPUTS / f"{name}.csv", model="gp")


def cloudy(x):
    gas, cloud = x[:, :1], x[:, 1:]
    clear = 0.3 * np.exp(-(10 ** (2 * gas - 1)) * WAVELENGTHS**3 / 8)
    return (1 - cloud) * clear + cloud * 0.6 / WAVELENGTHS


def table(x, y, wavelengths=WAVELENGTHS):
    return pd.DataFrame(np.c_[x, y], columns=[*UNIT, *(f"bin_{w:.4f}" for w in wavelengths)])


def scores(model, x, truth):
    mean, sd = model.moments(x)
    nrmse = np.sqrt(np.mean((mean - truth) ** 2 / truth.var(axis=0)))
    return nrmse, np.mean(np.abs(mean - truth) <= 1.96 * sd)


@pytest.fixture(scope="module")
def scattered():
    x = spectra.sobol_design(UNIT, 32).to_numpy()
    return spectra.fit(table(x, cloudy(x)), bounds=UNIT)


def test_scattered_runs_predict_within_their_error_bars(scattered):
    nrmse, coverage = scores(scattered, POINTS, cloudy(POINTS))
    assert scattered.kind == "gp"
    assert nrmse < 0.01
    assert coverage > 0.9
    assert nrmse / 5 < scattered.report["cv_nrmse"] < nrmse * 5
    assert np.median(scattered.moments(POINTS)[1]) < 0.002


def test_error_bars_hold_between_the_levels_of_a_grid():
    x = np.array(list(itertools.product(np.linspace(0, 1, 5), repeat=2)))
    model = spectra.fit(table(x, cloudy(x)))
    nrmse, coverage = scores(model, POINTS, cloudy(POINTS))
    assert model.report["gridded_parameters"] == ["a", "b"]
    assert nrmse < 0.03
    assert coverage > 0.9


def test_units_do_not_matter(scattered):
    x = scattered.table.x
    bounds = {"a": (5e6, 7e6), "b": (0, 1e-9)}
    rescaled = table(x * [2e6, 1e-9] + [5e6, 0], 1e-20 * cloudy(x))
    mean, sd = spectra.fit(rescaled, bounds=bounds).moments(POINTS * [2e6, 1e-9] + [5e6, 0])
    expected, expected_sd = scattered.moments(POINTS)
    assert np.all(np.abs(mean * 1e20 - expected) < expected_sd)
    assert np.median(sd * 1e20 / expected_sd) == pytest.approx(1, abs=0.3)


def test_a_run_with_a_large_error_counts_for_little(scattered):
    runs = table(scattered.table.x, scattered.table.y)
    runs.iloc[3, 2:] += 0.1
    errors = {f"sd_{w:.4f}": 0.1 * (runs.index == 3) for w in WAVELENGTHS}
    model = spectra.fit(runs.assign(**errors), bounds=UNIT)
    assert scores(model, POINTS, cloudy(POINTS))[0] < 0.015
    assert model.report["suspect_rows"] == []


def test_many_bins_share_kernels_and_constant_bins_stay_constant(scattered, monkeypatch):
    monkeypatch.setattr("exo_lib.spectra.gp.coordinates.MAX_GROUPS", 6)
    mixing = np.random.default_rng(0).dirichlet(np.full(6, 0.2), 17).T
    y = np.c_[np.full(32, 7.0), scattered.table.y @ mixing]
    model = spectra.fit(table(scattered.table.x, y, np.arange(18, 0, -1)), bounds=UNIT)
    mean, sd = model.moments(POINTS)
    np.testing.assert_allclose(mean[:, 0], 7.0)
    assert not sd[:, 0].any()
    assert np.sqrt(np.mean((mean[:, 1:] - cloudy(POINTS) @ mixing) ** 2)) < 0.002


def test_sensitivity_matches_the_closed_form(scattered):
    x, slopes = scattered.table.x, np.array([np.arange(6.0), np.ones(6)])
    shares = spectra.fit(table(x, x @ slopes - 1), bounds=UNIT).sensitivity
    np.testing.assert_allclose(shares, slopes**2 / np.sum(slopes**2, axis=0), atol=0.12)
    assert shares.loc["a"].iloc[0] < 1e-3


def test_a_saved_emulator_predicts_the_same(scattered, tmp_path):
    scattered.save(tmp_path / "model")
    loaded = spectra.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict(POINTS), scattered.predict(POINTS))


def test_the_books_emulator_meets_its_stated_accuracy(data):
    test = pd.read_csv(data / "spectra" / "sbdart_test.csv").to_numpy()
    model = spectra.load(data / "spectra" / "sbdart_emulator")
    nrmse, coverage = scores(model, test[:, :22], test[:, 22:])
    assert nrmse < 0.055
    assert 0.92 < coverage < 0.98


def test_a_batch_spreads_out_and_fills_a_hole(scattered):
    x = scattered.table.x[scattered.table.x[:, 0] < 0.6]
    picks = spectra.fit(table(x, cloudy(x)), bounds=UNIT).suggest(4).to_numpy()
    assert (picks[:, 0] > 0.6).sum() >= 3
    assert min(np.linalg.norm(p - q) for p, q in itertools.combinations(picks, 2)) > 0.1


def test_every_decade_of_a_stretched_parameter_has_candidates(scattered):
    stretch = {"inputs.stretched": np.array([0]), "inputs.stretch": np.array([1e6])}
    model = type(scattered)(scattered.table, scattered.arrays | stretch, scattered.report)
    x = model.candidates(1, np.random.default_rng(0))
    assert np.histogram(x[:, 0], np.logspace(-6, 0, 7))[0].min() > 200
    assert x.min() == 0 and x.max() == 1


def test_candidates_limit_the_choice(scattered):
    candidates = np.random.default_rng(2).random((5000, 2))
    picks = scattered.suggest(5, candidates=candidates).to_numpy()
    assert {tuple(pick) for pick in picks} <= {tuple(row) for row in candidates}


def test_two_rounds_of_suggestions_repeat_nothing():
    model = fitted("base_grid")
    first = model.suggest(5)
    made = model.predict(first).filter(regex="^(?!sd_)")
    longer = pd.concat([pd.read_csv(INPUTS / "base_grid.csv"), made])
    runs = pd.concat([longer, spectra.fit(longer).suggest(5)])[first.columns]
    assert len(runs.round(3).drop_duplicates()) == 35


@pytest.mark.parametrize(("name", "rows"), [("base_grid", []), ("one_unconverged_run", [18])])
def test_suspect_runs_are_named_and_kept(name, rows):
    assert fitted(name).report["suspect_rows"] == rows
    assert len(fitted(name).table.x) == 25


def test_failed_runs_are_bridged():
    whole = fitted("base_grid").table
    np.testing.assert_allclose(fitted("failed_runs_nan").moments(whole.x)[0], whole.y, atol=1e-3)


def test_points_outside_the_range_are_refused():
    with pytest.raises(InputError, match=r"log10_h2o .* row 3.*cloud_fraction .* row 4"):
        fitted("base_grid").predict(INPUTS / "query_outside_range.csv")


def test_two_runs_leave_the_middle_unsure():
    model = fitted("two_runs_only")
    mean, sd = model.moments(np.array([[-1.0], [1.0], [0.0]]))
    np.testing.assert_allclose(mean[:2], model.table.y, atol=1e-4)
    assert np.all(sd[2, 1:] > 5 * sd[0, 1:])
    assert abs(model.suggest(1).iloc[0, 0]) < 0.3


def test_tied_fractions_stay_tied():
    model = fitted("fractions_sum_to_one")
    picks = model.suggest(6)
    np.testing.assert_allclose(picks.sum(axis=1), 1)
    assert (picks >= 0).all(axis=None)
    with pytest.raises(InputError, match=r"linear relation.*row 2"):
        model.predict([[0.3, 0.3, 0.4], [0.3, 0.3, 0.6]])


@pytest.mark.parametrize(
    ("shape", "words"),
    [((5, 41, 1), "41 parameters"), ((5, 2, 501), "501 bins"), ((10_001, 2, 1), "10,001 runs")],
)
def test_tables_past_the_limits_are_refused(shape, words):
    runs, parameters, bins = shape
    names = [f"p{i}" for i in range(parameters)] + [f"bin_{i + 1}" for i in range(bins)]
    values = np.random.default_rng(0).random((runs, len(names)))
    with pytest.raises(InputError, match=words):
        spectra.fit(pd.DataFrame(values, columns=names))


def test_figures_show_every_parameter_and_bin(scattered):
    from exo_lib.plots.emulator import emulator_figures

    figures = emulator_figures(scattered)
    np.testing.assert_array_equal(
        figures["sensitivity"].axes[0].images[0].get_array(), scattered.sensitivity
    )
    assert len(figures["validation"].axes[0].lines[0].get_xdata()) == 32 * 6
