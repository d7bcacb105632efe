"""Retrievals against a linear problem's closed form, and through the command."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from exo_lib import spectra
from exo_lib.cli.main import main
from exo_lib.errors import InputError

INPUTS = Path(__file__).parents[1] / "data" / "spectra"
SLOPES = np.array([[1.0, 0.0], [2.0, 0.0], [0.5, 0.0], [1.5, 0.0]])
CORRELATION = 0.9 + 0.1 * np.eye(4)
MODEL_SD, NOISE = 0.05, 0.02
SPECTRUM = spectra.Spectrum(np.arange(1.0, 5), np.array([0.33, 0.62, 0.2, 0.47]), np.full(4, NOISE))


class Line(NamedTuple):
    correlation: np.ndarray

    def __call__(self, points):
        mean = SLOPES @ points
        return mean, 0 * mean + MODEL_SD


class Linear(spectra.Surrogate):
    """Heights proportional to the first parameter, with known correlated errors."""

    kind = "linear"
    moments = candidates = belief = None

    def forward(self):
        return Line(CORRELATION)


@pytest.fixture(scope="module")
def linear():
    x = np.array([[-1.0, 0], [1, 0], [0, 1]])
    heights = {f"bin_{i + 1}": x @ slope for i, slope in enumerate(SLOPES)}
    return Linear(spectra.read_simulations({"C/O": x[:, 0], "idle": x[:, 1]} | heights), {}, {})


@pytest.fixture(scope="module", params=["ptmcmc", "nested"])
def found(linear, request):
    return spectra.retrieve(linear, SPECTRUM, method=request.param)


def test_posterior_and_evidence_match_generalised_least_squares(found):
    covariance = NOISE**2 * np.eye(4) + MODEL_SD**2 * CORRELATION
    slope = SLOPES[:, 0]
    sd = (slope @ np.linalg.solve(covariance, slope)) ** -0.5
    mean = sd**2 * slope @ np.linalg.solve(covariance, SPECTRUM.value)
    peak = stats.multivariate_normal(mean * slope, covariance).logpdf(SPECTRUM.value)
    assert found.converged
    assert found.draws["C/O"].mean() == pytest.approx(mean, abs=0.08 * sd)
    assert found.draws["C/O"].std() == pytest.approx(sd, rel=0.05)
    assert found.summary["log_evidence"] == pytest.approx(
        peak + np.log(np.sqrt(2 * np.pi) * sd / 2),
        abs=0.02 + 3 * found.summary["log_evidence_error"],
    )


def test_an_idle_parameter_is_called_unconstrained(found):
    assert found.summary["unconstrained"] == ["idle"]
    assert stats.kstest(found.draws["idle"].ravel()[::10], "uniform").statistic < 0.08
    assert not found.summary["poor_fit"]


def test_a_saved_retrieval_loads_under_its_own_names(found, tmp_path):
    found.save(tmp_path / "out")
    loaded = spectra.Retrieval.load(tmp_path / "out")
    np.testing.assert_array_equal(loaded.draws["C/O"], found.draws["C/O"])
    np.testing.assert_allclose(loaded.fit, found.fit)
    assert str(loaded) == str(found)


def test_a_spectrum_beyond_the_model_is_called_a_poor_fit(linear):
    found = spectra.retrieve(linear, SPECTRUM._replace(value=1.5 * SLOPES[:, 0]))
    assert found.summary["poor_fit"]
    assert found.summary["at_limit"] == ["C/O"]
    assert "does NOT describe" in str(found)


def test_running_out_of_time_is_marked(linear):
    found = spectra.retrieve(linear, SPECTRUM, ess=1e6, max_seconds=0.01)
    assert found.converged is False
    assert "NOT CONVERGED" in str(found)


def test_an_unknown_method_is_refused(linear):
    with pytest.raises(InputError, match="ptmcmc or nested"):
        spectra.retrieve(linear, SPECTRUM, method="flow")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("retrieval") / "model"
    spectra.fit(INPUTS / "base_grid.csv").save(path)
    return path


def command(folder, name, out, *options):
    spectrum = INPUTS / f"{name}.csv"
    return main(["spectra", "retrieve", str(folder), str(spectrum), "--out", str(out), *options])


def test_the_command_finds_the_truth(folder, tmp_path, capsys):
    options = "--method", "nested", "--ess", "500", "--prior", "log10_h2o", "-0.5", "1"
    assert command(folder, "observed_beyond_bins", tmp_path / "out", *options) == 0
    assert "0.3, 2.3 micron" in capsys.readouterr().err
    medians = spectra.Retrieval.load(tmp_path / "out").intervals()["median"]
    assert medians["log10_h2o"] == pytest.approx(0.2, abs=0.04)
    assert medians["cloud_fraction"] == pytest.approx(0.3, abs=0.003)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["priors"]["log10_h2o"] == {"kind": "Uniform", "low": -0.5, "high": 1}
    assert {p.stem for p in (tmp_path / "out").glob("*.png")} == {"fit", "corner", "constraints"}


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("observed_nan_and_zero_error", [], ["row 2", "row 5"]),
        ("base_observed", ["--fix", "cloud_fraction", "2"], ["0 to 0.8"]),
        ("base_observed", ["--normal-prior", "cloud_fraction", "x", "1"], ["NAME MEAN SD"]),
    ],
)
def test_the_command_refuses_bad_input(folder, tmp_path, capsys, name, options, words):
    assert command(folder, name, tmp_path / "out", *options) == 2
    message = capsys.readouterr().err
    assert all(word in message for word in words)
    assert not (tmp_path / "out").exists()


def test_the_command_never_overwrites_the_model(folder):
    assert command(folder, "base_observed", folder, "--overwrite") == 2
    assert (folder / "model.npz").exists()
