"""Each likelihood term, against orbitize!'s values or a calculation made here."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.orbit_simulations import ELEMENTS, kepler
from exo_lib.orbits import ProperMotions, define_problem, forward
from exo_lib.orbits.dates import year_to_mjd
from exo_lib.orbits.terms.proper_motion import MISSIONS

ORBIT = dict(zip(ELEMENTS, (12, 0.3, 0.9, 1.1, 2.3, 0.4), strict=True))
MASSES = {"star_mass": (1.15, 0.05), "parallax": (40, 0.1)}


def point(**extra):
    values = {(k, 0): v for k, v in (ORBIT | {"plx": 40, "m0": 1.15, "mass": 0.05}).items()}
    for name, each in extra.items():
        values |= {(name, index): value for index, value in enumerate(np.atleast_1d(each))}
    return {key: np.array([value], float) for key, value in values.items()}


def log_likelihood(problem, values):
    instruments = problem.parameters.labels["instrument"]
    return forward.total_log_likelihood(problem.data, instruments, values)


def key_of(label, instruments):
    name, _, instrument = label.partition("_")
    if instrument:
        return {"sigma": "jitter"}.get(name, name), instruments.index(instrument)
    if label in ("plx", "mtot", "m0"):
        return label, 0
    return {"m": "mass"}.get(label[:-1], label[:-1]), int(label[-1]) - 1


@pytest.mark.parametrize("index", range(9))
def test_likelihood_matches_orbitize(index, data, inputs):
    case = json.loads((inputs.parent / "golden.json").read_text())["likelihoods"][index]
    table = pd.read_csv(data / "orbits" / case["file"].removeprefix("data/"), comment="#")
    if case["rv_rows_dropped"]:
        table = table[table.rv.isna()]
    model = {"star_mass": (1, 1), "velocity_frame": "barycentre"}
    model = model if case["fit_secondary_mass"] else {"mass": (1, 1)}
    problem = define_problem(table, parallax=(50, 1), tau_epoch=case["tau_ref_epoch"], **model)
    keys = [key_of(label, problem.parameters.labels["instrument"]) for label in case["labels"]]
    values = dict(zip(keys, np.array([p["params"] for p in case["points"]]).T, strict=True))
    expected = [p["lnlike"] for p in case["points"]]
    np.testing.assert_allclose(log_likelihood(problem, values), expected, rtol=1e-7)


def test_integrated_offsets_equal_a_multivariate_normal(inputs):
    table = pd.read_csv(inputs / "large_gamma.csv").query("object == 0")
    jitter, centre, width = (0.002, 0.01), (27.0, 28.0), (0.3, 2.0)
    values = point(jitter=jitter, gamma=centre, gamma_sd=width)
    problem, expected = define_problem(table, **MASSES), 0
    for index, (_, rows) in enumerate(table.groupby("instrument")):
        mean = centre[index] - 0.05 / 1.2 * kepler(rows.epoch.to_numpy(), ORBIT, 1.2)[2]
        covariance = np.diag(rows.rv_err**2 + jitter[index] ** 2) + width[index] ** 2
        expected += stats.multivariate_normal(mean, covariance).logpdf(rows.rv)
    assert log_likelihood(problem, values)[0] == pytest.approx(expected, abs=1e-5)


def test_a_companions_velocity_is_from_the_star_by_default(inputs):
    table = pd.read_csv(inputs / "companion_rv_heavy.csv").dropna(subset="rv")
    velocity = kepler(table.epoch.to_numpy(), ORBIT, 1.2)[2]
    for options, share in (({}, 1), ({"velocity_frame": "barycentre"}, 0.8 / 1.2)):
        found = log_likelihood(define_problem(table, **MASSES, **options), point(m0=0.8, mass=0.4))
        assert found[0] == pytest.approx(stats.norm(share * velocity, 0.05).logpdf(table.rv).sum())


def test_calibration_turns_scales_and_blurs_both_forms(inputs):
    table = pd.read_csv(inputs / "mixed_radec_seppa.csv").assign(instrument=["A", "B"] * 4)
    turn, scale, jitter = np.array([[0, 0.02], [1, 1.01], [0.5, 3]])
    problem = define_problem(table, calibrate=True, **MASSES)
    values = point(north_offset=turn, plate_scale=scale, astrometric_jitter=jitter)
    east, north, _ = 40 * kepler(table.epoch.to_numpy(), ORBIT, 1.2)
    seen, blur = (north + 1j * east) * np.tile(scale * np.exp(1j * turn), 4), np.tile(jitter, 4)
    angle = (table.pa - np.degrees(np.angle(seen)) + 180) % 360 - 180
    residual = np.array(
        [table.raoff - seen.imag, table.decoff - seen.real, table.sep - abs(seen), angle]
    )
    error = [*[np.hypot(2, blur)] * 3, np.hypot(0.3, np.degrees(blur / table.sep))]
    expected = np.nansum(stats.norm(0, error).logpdf(residual))
    assert log_likelihood(problem, values)[0] == pytest.approx(expected)
    reported = forward.residuals(problem.data, ["A", "B"], values)["positions"].value[..., 0]
    np.testing.assert_allclose(reported.T, np.fmax(residual[:2], residual[2:]), atol=1e-5)


def test_proper_motions_match_line_fits_to_dense_scans(inputs):
    motions, places = [], []
    for start, end in MISSIONS:
        years = start + (end - start) * (np.arange(400) + 0.5) / 400
        star = -0.05 / 1.2 * 40 * kepler(year_to_mjd(years), ORBIT, 1.2)[:2]
        slope, place = np.polyfit(years - years.mean(), star.T, 1)
        motions, places = [*motions, slope], [*places, place]
    epochs = np.mean(MISSIONS, axis=1)
    model = np.array([motions[0], (places[1] - places[0]) / np.ptp(epochs), motions[1]])
    covariance = np.array([[1, 0.4], [0.4, 2]]) * np.array([0.3, 0.001, 0.01])[:, None, None]
    measured = model + np.array([500, -120]) + np.random.default_rng(0).normal(0, 0.1, (3, 2))
    catalogue = ProperMotions("test", measured, covariance, np.repeat(epochs, 2).reshape(2, 2))
    path = inputs / "clean_seppa.csv"
    with_motions, without = (
        log_likelihood(define_problem(path, proper_motions=given, **MASSES), point())[0]
        for given in (catalogue, None)
    )
    # With a flat prior on the system's motion, only differences from the long-term motion count.
    residual, (hip, both, gaia) = measured - model, covariance
    shared = np.block([[hip + both, both], [both, gaia + both]])
    expected = stats.multivariate_normal(cov=shared).logpdf(
        (residual[[0, 2]] - residual[1]).ravel()
    )
    assert with_motions - without == pytest.approx(expected - 2 * np.log(2e4), abs=2e-3)
