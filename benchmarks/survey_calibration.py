"""Fit simulated systems with the prior that they were drawn from, and rank the truths.

Run as ``python -m benchmarks.survey_calibration``. Dates and errors are chosen without regard to
the truth, so an exact sampler gives every parameter uniform ranks.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import kstest

from benchmarks.orbit_simulations import kepler
from exo_lib.orbits import OrbitFit, fit_survey
from exo_lib.output import write_json

RESULTS = Path(__file__).parent / "results"
SMA = (2.0, 200.0)  # au, log-uniform; every other prior is the default
ESS = 2000


def simulate(folder: Path, count: int, seed: int = 0) -> pd.DataFrame:
    """Write ``systems.csv`` and its tables, and return the truths with each table's coverage."""
    (folder / "prior.toml").write_text(f"[priors]\nsma = {{ log_uniform = {list(SMA)} }}\n")
    systems, truths = [], []
    for index in range(count):
        rng = np.random.default_rng([seed, index])

        def log_uniform(low: float, high: float, rng: np.random.Generator = rng) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        mass, parallax = log_uniform(0.3, 3), log_uniform(10, 100)
        truth = {
            "sma": log_uniform(*SMA),
            "ecc": rng.random(),
            "inc": np.arccos(rng.uniform(-1, 1)),
            "aop": rng.uniform(0, 2 * np.pi),
            "pan": rng.uniform(0, 2 * np.pi),
            "tau": rng.random(),
            "plx": parallax * rng.normal(1, 0.005),
            "mtot": mass * rng.normal(1, 0.05),
        }
        rows, years, error = int(log_uniform(2, 61)), log_uniform(2, 50), log_uniform(0.2, 10)
        epochs = 60_500 - np.sort(rng.uniform(0, 365.25 * years, rows))
        east, north, _ = truth["plx"] * kepler(epochs, truth, truth["mtot"])
        place = north + 1j * east + error * (rng.normal(size=(rows, 2)) @ [1, 1j])
        table = {"epoch": epochs, "object": 1, "raoff": place.imag, "decoff": place.real}
        name = f"system{index:03d}.csv"
        pd.DataFrame(table).assign(raoff_err=error, decoff_err=error).to_csv(
            folder / name, index=False
        )
        systems.append([name, mass, 0.05 * mass, parallax, 0.005 * parallax, "prior.toml"])
        orbits = np.ptp(epochs) / 365.25 / np.sqrt(truth["sma"] ** 3 / truth["mtot"])
        truths.append(truth | {"epochs": rows, "orbits": orbits})
    columns = ["file", "mass", "mass_err", "parallax", "parallax_err", "config"]
    pd.DataFrame(systems, columns=columns).to_csv(folder / "systems.csv", index=False)
    return pd.DataFrame(truths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--max-seconds", type=float, default=600)
    parser.add_argument("--folder", type=Path, help="keep the fits here, and resume from them")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        truths = simulate(folder, args.count)
        options = {"ess": ESS, "workers": args.workers, "max_seconds": args.max_seconds}
        summary = fit_survey(folder / "systems.csv", folder / "fits", progress=True, **options)
        names, ranks = truths.columns.drop(["epochs", "orbits"]), []
        for row in summary[summary.status.str.endswith("converged")].itertuples():
            draws = OrbitFit.load(folder / "fits" / row.name).result.draws
            ranks.append([np.mean(draws[name] < truths[name][row.Index]) for name in names])
    p_values = kstest(np.array(ranks), "uniform").pvalue
    record = {
        "systems": args.count,
        "ess": ESS,
        "converged": int((summary.status == "converged").sum()),
        "others": summary.name[summary.status != "converged"].tolist(),
        "epochs": truths.epochs.agg(["min", "max"]).tolist(),
        "orbits_covered": truths.orbits.agg(["min", "max"]).tolist(),
        "ks_p_values": dict(zip(names, p_values, strict=True)),
        "cpu_seconds": summary.cpu_seconds.agg(["median", "mean", "max"]).to_dict(),
    }
    write_json(record, RESULTS / "survey_calibration.json")
    print(record)


if __name__ == "__main__":
    main()
