import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import GCRS, SkyCoord
from astropy.time import Time
from scipy.stats import kstest, multivariate_normal

from exo_lib.errors import InputError
from exo_lib.orbits.background import StarMotion, background_test
from exo_lib.orbits.reading import read_observations

STAR = {"position": (86.82, -51.07), "proper_motion": (4.65, 83.1), "parallax": (51.44, 0.12)}
EPOCHS = np.array([56000.0, 56100, 56250, 56500])
TRACK = StarMotion(86.82, -51.07, (4.65, 83.1), 51.44).background_track(EPOCHS, EPOCHS[0])


def candidate(offsets, epochs=EPOCHS):
    east, north = (offsets + np.array([900, -400])).T
    errors = dict.fromkeys(("raoff_err", "decoff_err"), np.full(len(epochs), 2.0))
    return read_observations({"epoch": epochs, "raoff": east, "decoff": north, **errors})


def test_the_track_agrees_with_astropy():
    years, place = (EPOCHS - EPOCHS[0]) / 365.25, SkyCoord(86.82 * u.deg, -51.07 * u.deg)
    moved = place.spherical_offsets_by(4.65 * years * u.mas, 83.1 * years * u.mas)
    frame = GCRS(obstime=Time(EPOCHS, format="mjd", scale="tdb"))
    star = SkyCoord(moved.ra, moved.dec, 1e3 / 51.44 * u.pc).transform_to(frame)
    far = SkyCoord(place.ra, place.dec, 1e7 * u.pc).transform_to(frame)
    offsets = np.array([(far.ra - star.ra).mas * np.cos(star.dec.rad), (far.dec - star.dec).mas]).T
    np.testing.assert_allclose(TRACK, offsets - offsets[0], atol=0.05)


def test_a_background_star_is_called_one_and_its_p_value_is_uniform():
    noise = np.random.default_rng(0).normal(0, 2, (60, 4, 2))
    tests = [background_test(candidate(TRACK + each), **STAR)[0] for each in noise]
    assert {test.verdict for test in tests} == {"background"}
    assert kstest([test.fixed.p_value for test in tests], "uniform").pvalue > 0.01


def test_other_verdicts(data):
    beta_pic = read_observations(data / "orbits/betaPic.csv")
    assert background_test(beta_pic, mass=1.75, **STAR)[0].verdict == "companion"
    assert background_test(candidate(-9 * TRACK), **STAR)[0].verdict == "neither"
    two_nights = candidate(np.zeros((2, 2)), np.array([56000.0, 56001]))
    assert background_test(two_nights, **STAR)[0].verdict == "undecided"
    with pytest.raises(InputError, match="two dates"):
        background_test(candidate(np.zeros((1, 2)), EPOCHS[:1]), **STAR)


def test_the_scores_are_those_of_dense_gaussians():
    rng = np.random.default_rng(1)
    epochs = rng.permutation([*rng.uniform(50000, 60000, 7), 55000, 55000])
    offsets, years = rng.normal(0, 30, (9, 2)), epochs / 365.25
    test = background_test(candidate(offsets, epochs), **STAR)[0]
    radius = np.median(np.hypot(*(offsets + np.array([900, -400])).T))
    lag = 3**0.5 * 2 * np.pi * (51.44 / radius) ** 1.5 * np.abs(years[:, None] - years)
    path = np.kron(radius**2 / 2 * (1 + lag + lag**2 / 3) * np.exp(-lag), np.eye(2))
    drift = np.kron(np.outer(years, years), np.eye(2)) * (0.1**2 + 5**2)
    wobble = 0.12 * test.star.parallax_factors(epochs).ravel()
    left = offsets - test.star.background_track(epochs, epochs[0])
    change = np.kron(np.diff(np.eye(9), axis=0), np.eye(2))
    for score, values, covariance in [
        (test.companion, offsets, path),
        (test.field_star, left, drift + np.outer(wobble, wobble)),
    ]:
        dense = multivariate_normal(cov=change @ (covariance + 4 * np.eye(18)) @ change.T)
        assert score.log_likelihood == pytest.approx(
            dense.logpdf(change @ values.ravel()), rel=1e-4
        )
