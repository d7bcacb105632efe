"""Whole fits, against exact reference posteriors and the orbit that made the awkward inputs."""

import json

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

from benchmarks.orbit_simulations import single
from exo_lib import InputError
from exo_lib.orbits import OrbitFit, fit_orbit
from exo_lib.orbits.priors import LogUniform

USUAL = {"mass": (1.2, 0.05), "parallax": (40, 0.1)}


def compare(name, data, inputs, **options):
    """Return a fit, its worst KS distance from the reference, and its error in the evidence."""
    reference = json.loads((inputs.parent / "reference" / f"{name}.json").read_text())
    model = {key: reference[key] for key in ("mass", "parallax")}
    fit = fit_orbit(data / "orbits" / f"{name}.csv", **model, **options)
    levels = np.linspace(0.005, 0.995, 199)
    distance = max(
        np.abs(stats.ecdf(fit.result.draws[key].ravel()).cdf.evaluate(quantiles) - levels).max()
        for key, quantiles in reference["quantiles"].items()
    )
    assert fit.converged
    return fit, distance, abs(fit.summary["log_evidence"] - reference["log_evidence"])


@pytest.mark.parametrize(
    "name", ["betaPic_paper", "betaPic", "betaPic_b_gravity", "GJ504", "HIP78530B", "HD36584B"]
)
def test_default_method_matches_the_reference(name, data, inputs):
    _, distance, miss = compare(name, data, inputs)
    assert distance < 0.03 and miss < 0.1


def test_a_start_from_the_prior_matches_the_reference(data, inputs):
    _, distance, miss = compare("betaPic_paper", data, inputs, start="prior")
    assert distance < 0.03 and miss < 0.1


def test_nested_sampling_matches_the_reference(data, inputs):
    fit, distance, miss = compare("HIP78530B", data, inputs, method="nested", ess=2000)
    assert distance < 0.05 and miss < 3 * fit.summary["log_evidence_error"] < 0.6


def test_a_simulated_truth_lies_inside_its_posterior():
    table, model, truth = single(np.random.default_rng([0, 10]))  # nearly ten orbits
    draws = fit_orbit(table, ess=1000, **model).result.draws
    for name in ("sma", "ecc", "inc", "tau", "mtot"):
        assert 0.001 < np.mean(draws[name] < truth[name]) < 0.999
    assert np.std(draws["sma"] ** 1.5 / draws["mtot"] ** 0.5) < 0.01


def test_two_precise_positions_get_every_orbit_that_joins_them():
    table = {"epoch": [52000, 60000], "object": 1, "raoff": [310, -95], "decoff": [120, 260]}
    table = pd.DataFrame(table).assign(raoff_err=0.3, decoff_err=0.3)
    fit = fit_orbit(table, mass=(1, 0.1), parallax=(40, 0.1), priors={"sma": LogUniform(2, 200)})
    sma, weight = joining_orbits(np.random.default_rng(0), table, 2_000_000)
    assert fit.converged
    assert fit.summary["log_evidence"] == pytest.approx(np.log(weight.mean()), abs=0.08)
    levels = np.linspace(0.05, 0.95, 19)
    below = [weight[sma < q].sum() for q in np.quantile(fit.result.draws["sma"], levels)]
    np.testing.assert_allclose(below / weight.sum(), levels, atol=0.03)


def joining_orbits(rng, table, count):
    """Importance sampling: draw the ellipse and two places on it, and solve for its orientation."""
    ecc, (first, second) = rng.random(count), rng.uniform(0, 2 * np.pi, (2, count))
    turns = rng.integers(4, size=count)
    swept = (second - ecc * np.sin(second) - first + ecc * np.sin(first)) % (2 * np.pi)
    swept += 2 * np.pi * turns
    anomaly = np.array([first, second])
    x, y = np.cos(anomaly) - ecc, np.sqrt(1 - ecc**2) * np.sin(anomaly)
    area, places = x[0] * y[1] - x[1] * y[0], table[["raoff", "decoff"]].to_numpy()[..., None]
    major = (places[0] * y[1] - places[1] * y[0]) / area
    minor = (places[1] * x[0] - places[0] * x[1]) / area
    half = np.sum(major**2 + minor**2, axis=0) / 2
    gap = np.sqrt(half**2 - (major[0] * minor[1] - major[1] * minor[0]) ** 2)
    sma = np.sqrt(half + gap) / 40
    mass = sma**3 * (swept / (2 * np.pi) / (np.ptp(table.epoch) / 365.2569)) ** 2
    # The prior's density in the four Thiele-Innes constants, counting both mirror images.
    constants = 1 / (np.log(100) * (2 * np.pi) ** 2 * (half + gap) * 2 * gap)
    timing = (1 - ecc * np.cos(anomaly)).prod(axis=0) * 4 * 2 * np.pi * 2 * mass / swept
    return sma, constants / area**2 * timing * stats.norm.pdf(mass, 1, 0.1) * (sma < 200)


def test_a_fixed_eccentricity_on_a_short_arc_is_quick(inputs):
    fit = fit_orbit(inputs / "short_arc.csv", ess=2000, priors={"ecc": 0.3}, **USUAL)
    assert fit.converged and fit.summary["evaluations"] < 1_500_000
    assert np.abs(np.median(fit.residuals()["positions"].value, axis=-1)).max() < 3


def test_a_fit_opens_whole_after_saving(inputs, tmp_path):
    fit = fit_orbit(inputs / "mixed_radec_seppa.csv", ess=1000, tau_epoch=50000, **USUAL)
    fit.save(tmp_path / "fit")
    loaded = OrbitFit.load(tmp_path / "fit")
    assert loaded.posterior.identical(fit.posterior) and repr(loaded) == repr(fit)
    assert np.abs(loaded.residuals()["positions"].value[:4]).max() < 6
    period = 365.2569 * np.sqrt(12**3 / 1.2)
    row = loaded.table().loc["tau"]
    assert row["median"] == pytest.approx((0.4 + 8849 / period) % 1, abs=3 * (row.high - row.low))


def test_a_companions_velocities_choose_the_mirror_image(inputs):
    draws = fit_orbit(inputs / "companion_rv_only.csv", ess=1000, **USUAL).result.draws
    assert np.abs(draws["pan"] - 2.3).max() < 1


def test_every_draw_obeys_the_priors(inputs):
    limits = np.radians([100, 160])
    priors = {"pan": dist.Uniform(*limits), "plx": 40.0}
    fit = fit_orbit(inputs / "short_arc.csv", ess=1000, priors=priors, **USUAL)
    pan = fit.result.draws["pan"]
    assert fit.converged and limits[0] <= pan.min() < pan.max() <= limits[1]
    assert (fit.result.draws["plx"] == 40).all()


def test_a_joint_fit_finds_the_mass_the_mirror_and_large_offsets(inputs):
    fit = fit_orbit(
        inputs / "large_gamma.csv", star_mass=(1.15, 0.05), parallax=(40, 0.1), ess=1000
    )
    assert fit.converged
    truth = {"mass": 0.05, "aop": 1.1, "pan": 2.3, "gamma": [27.40, 27.55]}
    for name, value in truth.items():
        draws = fit.result.draws[name]
        assert (np.abs(draws.mean(axis=(0, 1)) - value) < 4 * draws.std(axis=(0, 1))).all()
        assert draws.std(axis=(0, 1)).max() < 0.05
    assert fit.posterior["gamma"].instrument.values.tolist() == ["A", "B"]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "ofti"},
        {"start": "anywhere"},
        {"mass": (-1, 0.1)},
        {"parallax": None},
        {"star_mass": (1, 0.1)},
        {"method": "flow", "priors": {"ecc": 0.1}},
    ],
)
def test_impossible_requests_are_refused(inputs, options):
    with pytest.raises(InputError):
        fit_orbit(inputs / "short_arc.csv", **USUAL | options)
