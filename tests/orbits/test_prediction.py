from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import newton

from exo_lib.errors import InputError
from exo_lib.orbits import load_orbits, predict, rank_dates


def textbook(values, k, mass, epoch):
    sma, ecc, inc, aop, pan, tau = (
        values[n, k] for n in ("sma", "ecc", "inc", "aop", "pan", "tau")
    )
    mean = 2 * np.pi * ((epoch - 58849) / (365.2568984 * np.sqrt(sma**3 / mass)) - tau)
    anomaly = newton(lambda x: x - ecc * np.sin(x) - mean, mean, tol=1e-12)
    u = aop + 2 * np.arctan(np.sqrt((1 + ecc) / (1 - ecc)) * np.tan(anomaly / 2))
    r = sma * (1 - ecc * np.cos(anomaly)) * values["plx", 0]
    place = r * np.exp(1j * pan) * (np.cos(u) + 1j * np.sin(u) * np.cos(inc))
    speed = 29.78469 * np.sqrt(mass / (sma * (1 - ecc**2))) * np.sin(inc)
    return place, speed * (np.cos(u) + ecc * np.cos(aop))


def test_predictions_agree_with_the_textbook(made_up_fit):
    v = made_up_fit.values()
    inside = v["m0", 0] + v["mass", 1]
    inner, _ = textbook(v, 1, inside, 62502)
    outer, velocity = textbook(v, 0, inside + v["mass", 0], 62502)
    outer += v["mass", 1] / inside * inner
    table = predict(made_up_fit, ["2030-01-01", 2031.5])
    assert table.object.tolist() == [2, 5, 2, 5] and table.date[1] == "2030-01-01"
    expected = {
        "raoff": np.median(outer.imag),
        "decoff_err": outer.real.std(),
        "sep_low": np.quantile(abs(outer), 0.16),
        "pa_high95": np.quantile(np.angle(outer, deg=True) % 360, 0.975),
        "rv": np.median(velocity),
        "radec_corr": np.corrcoef(outer.imag, outer.real)[0, 1],
    }
    np.testing.assert_allclose(table.loc[0, list(expected)].tolist(), list(expected.values()), 1e-5)
    assert table.sep[1] == pytest.approx(np.median(abs(inner)), rel=1e-5)


def test_an_interval_runs_on_through_north(made_up_fit):
    table = predict(made_up_fit, np.arange(57200, 57500, 2)).query("object == 2")
    assert table.pa.between(0, 360).all() and (table.pa_high95 - table.pa_low95).max() < 5
    assert table.pa_low95.min() < 0 and table.pa_high95.max() > 360


def test_ellipses_hold_the_positions(made_up_fit):
    draws = load_orbits(made_up_fit).thinned(3)
    east, north = draws.ellipses(20_000)[1]
    predicted = draws.predict(np.array([60_000.0]))
    assert np.hypot(east - predicted["ra"][1], north - predicted["dec"][1]).min(axis=0).max() < 0.02


def test_ranking_follows_the_gaussian_formula_and_the_working_angle(made_up_fit):
    ranking = rank_dates(made_up_fit, "2025-01-01", "2040-01-01", 3, step=400, min_separation=100)
    assert set(ranking.object) == {2} and ranking.bits.is_monotonic_decreasing
    table = predict(made_up_fit, ranking.mjd).query("object == 2")
    x, y = (table.raoff_err / 3) ** 2, (table.decoff_err / 3) ** 2
    gaussian = 0.5 * np.log2((1 + x) * (1 + y) - x * y * table.radec_corr**2)
    np.testing.assert_allclose(ranking.bits, gaussian, atol=0.25)


def test_caveats_travel_with_the_numbers(made_up_fit, caplog):
    draws = replace(load_orbits(made_up_fit), status="not converged", mirrored=(5,))
    table = predict(draws, 2030)
    assert set(table.posterior) == {"not converged"} and "not converged" in caplog.text
    assert table.rv_sign_known.tolist() == [True, False]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((2031, 2030, 1), {}, "Swap"),
        ((2030, 2031, 0), {}, "above zero"),
        ((2030, 2031, 1), {"step": 1e-9}, "limit"),
        ((2030, 2031, 1), {"min_separation": 1e5}, "No companion"),
    ],
)
def test_bad_rankings_are_refused(made_up_fit, arguments, options, message):
    with pytest.raises(InputError, match=message):
        rank_dates(made_up_fit, *arguments, **options)
