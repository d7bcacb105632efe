import numpy as np

from exo_lib.orbits.information import expected_information


def test_gains_agree_with_closed_forms():
    rng = np.random.default_rng(1)
    normal, flat = rng.normal(size=(4000, 2)), rng.random((4000, 2))
    cases = {
        0.0: 0 * normal,
        np.log2(1 + 0.3**2): 0.3 * normal,
        np.log2(1 + 1e8): 1e4 * normal,
        1.0: 50.0 * (flat[:, :1] > 0.5) * np.ones(2),  # two far modes: one bit tells them apart
        np.log2(1e6 / (2 * np.pi * np.e)): 1e3 * flat,
    }
    gains = expected_information(0.5 * np.array(list(cases.values())), precision=0.5)
    np.testing.assert_allclose(gains, list(cases), atol=0.1)
