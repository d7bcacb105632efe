"""Do a retrieval's intervals hold the truth as often as they claim? About five minutes.

Each planet is one of the random SBDART runs, which the emulator has not seen, with Gaussian noise
of 1% in each bin. Each posterior is one short run of nested sampling on `retrieve`'s own prior and
likelihood. The first few are also sampled by `retrieve` itself, with its defaults, for comparison.
"""

import logging
import time
from pathlib import Path

import numpy as np

from benchmarks.emulator_tables import TEST, TRAIN, fit_sbdart, new_parser, record
from exo_lib import spectra
from exo_lib.inference.nested import run_nested
from exo_lib.precision import double_precision
from exo_lib.spectra.likelihood import build_likelihood
from exo_lib.spectra.priors import build_prior, resolve_priors
from exo_lib.spectra.rebinning import rebin
from exo_lib.spectra.sbdart import BIN_NAMES, BOUNDS

NOISE = 0.01
NESTED = {"live_points": 128, "max_steps": 300}


def observe(model: spectra.Surrogate, index: int) -> spectra.Spectrum:
    clean = TEST.loc[index, BIN_NAMES].to_numpy()
    noisy = np.random.default_rng(index).normal(clean, NOISE * clean)
    return spectra.Spectrum(model.table.wavelengths, noisy, NOISE * clean)


def describe(model: spectra.Surrogate, index: int, draws: np.ndarray) -> dict:
    """Return each truth's rank among the draws, and each 90% interval's share of the range."""
    truth = TEST.loc[index, list(BOUNDS)].to_numpy()
    widths = np.ptp(np.quantile(draws, [0.05, 0.95], axis=0), axis=0)
    return {
        "rank": np.mean(draws < truth, axis=0).round(4).tolist(),
        "width": (widths / np.ptp(model.table.bounds, axis=1)).round(3).tolist(),
    }


@double_precision
def quick(model: spectra.Surrogate, index: int) -> dict:
    prior = build_prior(model.table, resolve_priors(model.table, {}))
    likelihood = build_likelihood(model.forward(), prior, rebin(observe(model, index), model.table))
    run = run_nested(likelihood, prior.dimension, seed=index, **NESTED)
    unit = run.points[:, run.resample(4000, np.random.default_rng(index))]
    checks = {"ess": round(run.ess), "log_evidence": round(run.log_evidence, 2)}
    return describe(model, index, prior(unit)[0].T) | checks


def full(model: spectra.Surrogate, index: int) -> dict:
    started = time.process_time()
    found = spectra.retrieve(model, observe(model, index))
    draws = np.column_stack([found.draws[name].ravel() for name in BOUNDS])
    checks = {key: found.summary[key] for key in ("converged", "ess", "log_evidence")}
    return describe(model, index, draws) | checks | {"cpu_seconds": time.process_time() - started}


def summarise(planets: list[dict]) -> dict:
    rank, width = (np.array([planet[key] for planet in planets]) for key in ("rank", "width"))
    held, narrow = np.abs(rank - 0.5) <= 0.45, width < 0.5
    return {
        "planets": len(planets),
        "intervals": held.size,
        "coverage": float(held.mean()),
        "narrow_intervals": int(narrow.sum()),
        "narrow_coverage": float(held[narrow].mean()),
    }


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--model", type=Path, help="a saved emulator (default: fit all 1,000 runs)")
    parser.add_argument("--planets", type=int, default=100)
    parser.add_argument("--compare", type=int, default=2, help="planets to retrieve in full")
    args = parser.parse_args()
    logging.getLogger("exo_lib").setLevel(logging.ERROR)
    model = spectra.load(args.model) if args.model else fit_sbdart(TRAIN)
    settings = {"runs": len(model.table.x), "noise": NOISE, **NESTED, "parameters": list(BOUNDS)}
    found: dict[str, list[dict]] = {"by_planet": [], "in_full": []}
    steps = [("by_planet", quick, index) for index in range(args.planets)]
    steps += [("in_full", full, index) for index in range(args.compare)]
    for name, function, index in steps:
        found[name].append(function(model, index))
        summary = summarise(found["by_planet"])
        record("retrieval_calibration", summary | settings | found)
        print(f"{time.process_time():.0f} s", summary, flush=True)


if __name__ == "__main__":
    main()
