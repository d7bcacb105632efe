"""Where the truth falls in the posteriors of simulated systems: the data of a P-P plot.

Orbits come from the default priors, and dates and errors are drawn without regard to them. Tables
are then selected on their measurements alone, which leaves each posterior as it was. So an exact
method gives uniform ranks. The tables are not drawn as the flow's training tables were.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.stats import kstest, truncnorm
from tqdm import tqdm

from exo_lib.orbits.fit import fit_orbit
from exo_lib.orbits.observations import Observations, Positions, Velocities
from exo_lib.orbits.source_flow import NAMES, sky_offsets
from exo_lib.output import write_json

RESULTS = Path(__file__).parent / "results"
MOST_ROWS = 16


def _observations(epoch: np.ndarray, offset: np.ndarray, error: np.ndarray) -> Observations:
    zeros, none = np.zeros(len(epoch)), np.zeros(0)
    flags = zeros.astype(int), zeros.astype(bool)
    positions = Positions(epoch, np.full(len(epoch), "camera"), *flags, offset, error, zeros)
    velocities = Velocities(none, none.astype(str), none.astype(int), none, none)
    return Observations(positions, velocities, velocities, (1,))


def systems(seed: int) -> Iterator[tuple[Observations, dict, dict]]:
    """Yield tables like those of imaged companions, each with its priors and its true orbit."""
    rng = np.random.default_rng(seed)

    def log_uniform(low, high, size=None):
        return np.exp(rng.uniform(np.log(low), np.log(high), size))

    while True:
        mass, parallax = log_uniform(0.3, 3), log_uniform(5, 100)
        priors = {
            "mass": (mass, mass * log_uniform(0.02, 0.2)),
            "parallax": (parallax, parallax * log_uniform(0.001, 0.02)),
        }
        mtot, plx = (
            truncnorm.rvs(-m / s, np.inf, m, s, random_state=rng) for m, s in priors.values()
        )
        ecc, tilt, aop, pan, tau = rng.random(5)
        angles = np.arccos(1 - 2 * tilt), 2 * np.pi * aop, 2 * np.pi * pan
        values = log_uniform(1e-3, 1e4), ecc, *angles, tau, plx, mtot
        truth = dict(zip(NAMES, values, strict=True))

        years, rows = log_uniform(1, 25), rng.integers(3, MOST_ROWS + 1)
        epoch = 60_000 - 365.25 * years * rng.random(MOST_ROWS)
        error = log_uniform(0.1, 10) * log_uniform(1, 4, (MOST_ROWS, 2))
        offset = sky_offsets({k: np.array([v]) for k, v in truth.items()}, epoch)[..., 0].T
        offset = offset + rng.normal(0, error)
        separation = np.median(np.hypot(*offset[:rows].T))
        circular_period = np.sqrt((separation / parallax) ** 3 / mass)
        if 100 < separation < 3000 and years < circular_period:
            yield _observations(epoch[:rows], offset[:rows], error[:rows]), priors, truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["flow", "fm-mcmc"])
    parser.add_argument("--systems", type=int, default=500)
    args = parser.parse_args()
    ranks, unconverged, began = {name: [] for name in NAMES}, 0, time.process_time()
    chosen = tqdm(islice(systems(seed=0), args.systems), total=args.systems)
    for seed, (observations, priors, truth) in enumerate(chosen):
        fit = fit_orbit(
            observations, method=args.method, ess=900, seed=seed, max_seconds=30, **priors
        )
        unconverged += fit.converged is False
        for name, value in truth.items():
            ranks[name].append(round(float(np.mean(fit.result.draws[name] < value)), 4))
    result = {
        "systems": args.systems,
        "unconverged": unconverged,
        "cpu_seconds": round(time.process_time() - began),
        "p_values": {name: kstest(values, "uniform").pvalue for name, values in ranks.items()},
    }
    print(result)
    name = f"flow_calibration_{args.method.replace('-', '_')}.json"
    write_json(result | {"ranks": ranks}, RESULTS / name)


if __name__ == "__main__":
    main()
