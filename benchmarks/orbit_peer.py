"""orbitize!'s samplers at their best, on one core. It prints one JSON line.

This file imports nothing of ours, so that it can run in an environment of its own.
"""

import argparse
import contextlib
import json
import sys
import time

import emcee
import numpy as np
from orbitize import read_input, sampler, system

WALKERS = 32


def mcmc(model: system.System, start: np.ndarray, seconds: float) -> dict:
    """One temperature, walkers started inside the posterior, no burn-in and no process pool."""
    wrapped = sampler.MCMC(model, num_temps=1, num_walkers=WALKERS)
    start = np.delete(start, [index for index, _ in wrapped.fixed_params], axis=1)
    walkers = max(WALKERS, 2 * start.shape[1] + 2)
    chain = emcee.EnsembleSampler(
        walkers, start.shape[1], wrapped._logl, kwargs={"include_logp": True}
    )
    began = time.process_time()
    for _ in chain.sample(start[:walkers], iterations=50_000, skip_initial_state_check=True):
        if time.process_time() - began > seconds:
            break
    spent, steps = time.process_time() - began, chain.iteration
    moved = np.ptp(chain.get_chain(), axis=0).all(axis=1)  # a stuck walker has no such time
    longest = float(emcee.autocorr.integrated_time(chain.get_chain()[:, moved], tol=0).max())
    return {
        "rate": walkers * steps / longest / spent,
        "autocorrelation_time": longest,
        "steps": steps,
        "upper_bound": steps < 50 * longest,
        "microseconds_a_call": 1e6 * spent / (walkers * steps),
    }


def ofti(model: system.System, seconds: float) -> dict:
    """Accepted orbits are independent. With few of them, the rate is a 95% upper limit."""
    wrapped, accepted, began = sampler.OFTI(model), 0, time.process_time()
    while time.process_time() - began < seconds:
        accepted += len(wrapped.reject(wrapped.prepare_samples(10_000))[0])
    few = accepted < 30
    limit = accepted + few * (3 + 2 * accepted**0.5)
    return {"rate": limit / (time.process_time() - began), "upper_bound": few}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("start", help="posterior draws in orbitize!'s order, as .npy")
    parser.add_argument("priors", type=float, nargs=4, help="mass, its error, parallax, its error")
    parser.add_argument("seconds", type=float)
    parser.add_argument("--star-mass", action="store_true")
    args = parser.parse_args()
    mass, mass_error, parallax, parallax_error = args.priors

    def model() -> system.System:
        table = read_input.read_file(args.table)
        errors = {"mass_err": mass_error, "plx_err": parallax_error}
        companions = int(max(table["object"]))
        return system.System(
            companions, table, mass, parallax, fit_secondary_mass=args.star_mass, **errors
        )

    with contextlib.redirect_stdout(sys.stderr):
        result = {"mcmc": mcmc(model(), np.load(args.start), args.seconds)}
        if not args.star_mass:
            result["ofti"] = ofti(model(), 1.5)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
