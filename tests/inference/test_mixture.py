import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from exo_lib.inference.clustering import fit_mixture
from exo_lib.inference.mixture import Mixture, freedom


@given(st.integers(1, 9), st.integers(0, 1000), st.floats(0.01, 1))
def test_density_matches_scipy(dimension, seed, beta):
    rng = np.random.default_rng(seed)
    weight, centre = rng.dirichlet([2] * 3), rng.normal(size=(3, dimension))
    root = rng.normal(size=(3, dimension, dimension + 2))
    scale = root @ root.transpose(0, 2, 1)
    points = 3 * rng.normal(size=(dimension, 5))
    parts = [
        stats.multivariate_t(c, s / beta, freedom(dimension)).logpdf(points.T)
        for c, s in zip(centre, scale, strict=True)
    ]
    expected = special.logsumexp(parts, axis=0, b=weight[:, None])
    np.testing.assert_allclose(
        Mixture.of(weight, centre, scale).log_density(points, beta), expected
    )


def test_draws_follow_the_density():
    mixture = Mixture.of(np.array([0.2, 0.8]), np.array([[-3.0], [2]]), np.array([[[4.0]], [[1]]]))
    draws = mixture.sample(np.random.default_rng(0), 20_000)[0]
    nu = freedom(1)
    result = stats.kstest(
        draws, lambda x: 0.2 * stats.t.cdf(x, nu, -3, 2) + 0.8 * stats.t.cdf(x, nu, 2)
    )
    assert result.pvalue > 0.01


def test_narrow_modes_along_one_axis_each_get_a_component():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(6, 3000))
    points[2] = rng.integers(5, size=3000) + 1e-3 * points[2]
    mixture = fit_mixture(points, 16, 3, exactly=False)
    centres = mixture.centre[:-1, 2]
    np.testing.assert_allclose(centres, centres.round(), atol=0.01)
    assert set(centres.round()) == set(range(5))
