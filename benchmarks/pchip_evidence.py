"""The evidence of the paper's bin 3: nested sampling against sequential Monte Carlo.

The two share only the spline, which the tests hold to SciPy's. Here the knots' spacing is enforced
by rejection, and the evidence is a product of importance weights over rising powers of the
likelihood.
"""

from pathlib import Path

import jax
import numpy as np
from scipy.special import logsumexp

from benchmarks.pchip_speed import PAPER
from exo_lib import spectra
from exo_lib.output import write_json
from exo_lib.precision import double_precision
from exo_lib.spectra.pchip import pchip

TABLE = spectra.paper_table()[["x", "bin_3"]]
PARTICLES, POWERS, MOVES, REPEATS = 4000, 100, 30, 6


@jax.jit
def log_likelihood(theta: jax.Array) -> jax.Array:
    """Of four inner knots and six heights; -inf outside the prior."""
    x, y = TABLE.to_numpy().T
    knots = jax.numpy.vstack([0 * theta[0], theta[:4], 0 * theta[0] + 1])
    allowed = (knots[1:] - knots[:-1] >= 0.1).all(0) & (abs(theta[4:] - 0.75) <= 0.75).all(0)
    values = jax.scipy.stats.norm.logpdf(y[:, None], pchip(knots, theta[4:], x), 0.001).sum(0)
    return jax.numpy.where(allowed, values, -np.inf)


@double_precision
def annealed(seed: int) -> float:
    """Return one estimate of the log evidence."""
    rng = np.random.default_rng(seed)
    knots = np.sort(rng.random((4, 30 * PARTICLES)), axis=0)
    knots = knots[:, np.diff(knots, axis=0, prepend=0, append=1).min(axis=0) >= 0.1]
    theta = np.vstack([knots[:, :PARTICLES], rng.uniform(0, 1.5, (6, PARTICLES))])
    values, total, previous = np.asarray(log_likelihood(theta)), 0.0, 0.0
    for power in np.geomspace(1e-6, 1, POWERS):
        weights = (power - previous) * values
        total, previous = total + logsumexp(weights) - np.log(PARTICLES), power
        kept = rng.choice(PARTICLES, PARTICLES, p=np.exp(weights - logsumexp(weights)))
        theta, values = theta[:, kept], values[kept]
        steps = theta - theta[:, rng.permutation(PARTICLES)]
        for _ in range(MOVES):
            size = rng.choice([-1, 1]) * 10 ** rng.uniform(-2, -0.3)
            trial = theta + size * np.roll(steps, rng.integers(PARTICLES), axis=1)
            trial_values = np.asarray(log_likelihood(trial))
            accept = np.log(rng.random(PARTICLES)) < power * (trial_values - values)
            theta, values = np.where(accept, trial, theta), np.where(accept, trial_values, values)
    return total


def main() -> None:
    reports = [spectra.fit(TABLE, seed=seed, **PAPER).report for seed in range(2 * REPEATS)]
    results = {
        "nested": [report["log_evidence"] for report in reports],
        "nested_error": np.mean([report["log_evidence_error"] for report in reports]),
        "annealed": [annealed(seed) for seed in range(REPEATS)],
    }
    write_json(results, Path(__file__).parent / "results/pchip_evidence.json")
    print(results)


if __name__ == "__main__":
    main()
