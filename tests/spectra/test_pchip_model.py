import json

import jax
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from scipy import signal, stats
from scipy.interpolate import PchipInterpolator
from scipy.special import logsumexp

from exo_lib import spectra
from exo_lib.errors import InputError
from exo_lib.plots.spectra import fit_figures
from exo_lib.spectra.examples import PAPER_RUNS

PAPER = {"noise": 0.001, "bounds": {"x": (0, 1)}, "height_bounds": (0, 1.5)}
QUICK = {"live_points": 100}
PEAKS = (0.15, 0.51, 0.85)
GRID = np.linspace(0, 1, 101)


@pytest.fixture(scope="module")
def paper():
    return spectra.fit(spectra.paper_table(), live_points=250, **PAPER)


def test_the_papers_peaks_and_picks(paper):
    variance = paper.uncertainty(GRID)["variance"]
    peaks = GRID[signal.find_peaks(variance, prominence=0.01)[0]]
    picks = paper.suggest(3, candidates=GRID[5:96])["x"].sort_values()
    np.testing.assert_allclose([peaks, picks], [PEAKS, PEAKS], atol=0.07)
    assert paper.report["bin_log_evidence"][2] == pytest.approx(2.56, abs=3 * np.hypot(0.25, 0.35))


def test_the_papers_residual_after_three_more_runs():
    model = spectra.fit(spectra.paper_table(PAPER_RUNS + PEAKS), live_points=250, **PAPER)
    truth = spectra.paper_table(GRID)
    assert ((model.predict(GRID)[truth.columns] - truth) ** 2).sum(axis=1).max() < 5e-3


def test_a_large_batch_spreads_out_and_repeats_nothing(paper):
    x = np.sort(np.append(paper.suggest(20)["x"], PAPER_RUNS))
    assert np.diff(x).min() > 0 and np.diff(x).max() < 0.11


def test_candidates_that_repeat_runs_do_not_count(paper):
    with pytest.raises(InputError, match="Only 1 candidates"):
        paper.suggest(2, candidates=[0.05, 0.5, 0.5, 0.3])


def test_predictions_are_the_draws_moments_under_jax_too(paper):
    x = np.array([0.123, 0.5, 1.0])
    curves = paper.curves(x)
    with jax.enable_x64(True):
        mean, sd = jax.jit(lambda forward, x: forward(x))(paper.forward(), x[None])
        assert np.linalg.eigvalsh(paper.forward().correlation).min() > 0
    np.testing.assert_allclose([mean, sd], [curves.mean(axis=2), curves.std(axis=2)], atol=1e-3)
    np.testing.assert_allclose(paper.predict(x).filter(like="bin_").T, mean)
    entropy = stats.norm(scale=np.asarray(sd)).entropy().sum(axis=0)
    np.testing.assert_allclose(paper.uncertainty(x)["entropy"], entropy)


def test_queries_outside_the_range_are_named(paper):
    with pytest.raises(InputError, match="x is outside its range, 0 to 1, in data rows 3 and 4"):
        paper.predict({"x": [0.4, 1, 1.004, -0.2]})
    with pytest.raises(InputError, match="x is missing in data row 2"):
        paper.predict([0.4, np.nan])


@pytest.mark.parametrize("noise", [0.1, None])
def test_the_evidence_equals_a_plain_average_over_the_prior(noise):
    x, y, own = np.array([0.1, 0.45, 0.9]), np.array([0.3, 1.1, 0.6]), np.array([0.1, 0.15, 0.1])
    settings = {"bounds": {"x": (0, 1)}, "height_bounds": (0, 1.5), "spacing": 0.2}
    table = {"x": x, "bin_1": y, "sd_1": own}
    report = spectra.fit(table, noise=noise, knots=3, **settings).report

    rng, terms = np.random.default_rng(0), []
    for knot in np.linspace(0.2, 0.8, 201)[1::2]:
        curves = PchipInterpolator([0, knot, 1], rng.uniform(0, 1.5, (3, 2000)))(x).T
        extra = noise or stats.pareto(2, scale=0.8e-3).rvs((2000, 1), random_state=rng)
        terms.append(stats.norm(curves, np.hypot(own, extra)).logpdf(y).sum(axis=1))
    expected = logsumexp(terms) - np.log(np.size(terms))
    assert report["log_evidence"] == pytest.approx(expected, abs=3 * report["log_evidence_error"])


def test_the_evidence_prefers_the_fewest_knots_that_fit():
    model = spectra.fit(spectra.paper_table()[["x", "bin_6"]], knots=[2, 3], **QUICK)
    line, bent = model.report["knot_comparison"]
    assert model.report["knots"] == 2 and line["log_evidence"] > bent["log_evidence"] + 2


def test_two_runs_are_passed_through_with_doubt_between_and_a_failed_one_is_left_out(caplog):
    table = {"x": [-1, 0.2, 1], "bin_0.5": [0.25, np.nan, 0.15], "bin_1": [0.3, 0.3, 0.3]}
    model = spectra.fit(table, **QUICK)
    assert "data row 2" in caplog.text and model.report["failed_rows"] == [2]
    predicted = model.predict([-1, 0, 1])
    np.testing.assert_allclose(predicted["bin_0.5"][[0, 2]], [0.25, 0.15], atol=3e-4)
    assert predicted["sd_0.5"][1] > 20 * predicted["sd_0.5"][[0, 2]].max()
    np.testing.assert_allclose(predicted["bin_1"][[0, 2]], 0.3, atol=3e-4)
    pick = model.suggest()["x"][0]
    assert abs(pick) < 0.95 and abs(pick - 0.2) > 0.1


def test_units_do_not_change_the_answer():
    table = spectra.paper_table([0, 0.4, 1])[["x", "bin_2"]]
    other = pd.DataFrame({"x": 1e6 * table["x"] + 300, "bin_2": 1e-12 * table["bin_2"]})
    first = spectra.fit(table, **QUICK).predict([0.7])
    second = spectra.fit(other, **QUICK).predict([700_300])
    np.testing.assert_allclose(1e12 * second.iloc[0, 1:], first.iloc[0, 1:], rtol=1e-6)


def test_a_rows_own_error_loosens_its_hold():
    table = {"x": [0, 0.5, 1], "bin_1": [0, 0.9, 1], "sd_1": [np.nan, 0.5, np.nan]}
    model = spectra.fit(table, knots=2, **QUICK)
    assert model.predict([0.5])["bin_1"][0] == pytest.approx(0.5, abs=0.01)


def test_runs_that_no_spline_follows_widen_the_errors_and_are_named(caplog):
    table = spectra.paper_table()[["x", "bin_3"]]
    predicted = spectra.fit(table, knots=2, noise=1e-3, **QUICK).predict(table)
    assert "misses data rows" in caplog.text
    assert (abs(predicted["bin_3"] - table["bin_3"]) < 2 * predicted["sd_3"]).all()


def test_workers_do_not_change_the_answer():
    table = spectra.paper_table()[["x", "bin_1", "bin_6"]]
    here = spectra.fit(table, knots=2, **QUICK)
    settings = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "n_workers": 2}
    with LocalCluster(dashboard_address="127.0.0.1:0", **settings) as cluster:
        there = spectra.fit(table, knots=2, scheduler=cluster.scheduler_address, **QUICK)
    pd.testing.assert_frame_equal(here.predict(GRID[5:95]), there.predict(GRID[5:95]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"height_bounds": (0, 1)}, "cut off bin_5 in data rows 1, 2 and 3"),
        ({"height_bounds": (2, 1)}, "Give low, then high"),
        ({"bounds": {"x": (0.1, 1)}}, "cut off data row 1"),
        ({"bounds": {"z": (0, 1)}}, "parameters of the table are x"),
        ({"knots": 6, "spacing": 0.19}, "spacing from 0 to 0.18"),
        ({"knots": 1}, "2 to 30 knots"),
        ({"noise": 0}, "positive standard deviation"),
        ({"model": "gp", "knots": 4}, "Only the pchip model takes knots"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        spectra.fit(spectra.paper_table(), **settings)


def test_a_saved_model_loads_and_a_damaged_or_newer_one_is_refused(paper, tmp_path):
    paper.save(tmp_path)
    pd.testing.assert_frame_equal(spectra.load(tmp_path).suggest(4), paper.suggest(4))
    with pytest.raises(InputError, match="already exists"):
        paper.save(tmp_path)
    path = tmp_path / "model.npz"
    whole = path.read_bytes()
    for damaged in (b"", whole[:5000], whole[:9000] + b"?" * 9 + whole[9009:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            spectra.load(tmp_path)
    np.savez(path, header=np.bytes_(json.dumps({"format_version": 99})))
    with pytest.raises(InputError, match="Upgrade"):
        spectra.load(tmp_path)


def test_the_figures_show_each_bin_and_the_picks(paper):
    figures = fit_figures(paper)
    assert [axes.get_title() for axes in figures["bands"].axes] == [f"bin_{b}" for b in "123456"]
    marked = figures["spread"].axes[0].lines[-1].get_xdata()
    np.testing.assert_array_equal(marked, paper.suggest(3)["x"])
