"""Adaptive picks against even and random ones, over many seeds. Takes ten CPU minutes.

Each seed starts from the two ends of a sweep of 101 points and four random points between, and adds
three by each rule. The spline is fitted again and scored on the points that it has not seen.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from exo_lib import spectra
from exo_lib.output import write_json

ROOT = Path(__file__).parent.parent
SEEDS, ADDED, LIVE_POINTS = 20, 3, 100


def fit_and_score(
    sweep: pd.DataFrame, rows: list[int], seed: int
) -> tuple[spectra.Surrogate, dict[str, float]]:
    """Fit some rows of a sweep, and measure the NRMSE and 95% coverage on the others."""
    model = spectra.fit(sweep.iloc[rows], seed=seed, live_points=LIVE_POINTS, workers=1)
    unseen = sweep.drop(rows).to_numpy()
    mean, sd = model.moments(unseen[:, :1])
    miss = mean - unseen[:, 1:]
    nrmse = np.sqrt(np.mean(miss**2 / unseen[:, 1:].var(axis=0)))
    return model, {"nrmse": nrmse, "coverage": np.mean(abs(miss) < 1.96 * sd)}


def fill_gaps(rows: list[int]) -> list[int]:
    """Share the new runs among the gaps so that the widest that remains is as narrow as can be."""
    rows = sorted(rows)
    parts = np.ones(len(rows) - 1, dtype=int)
    for _ in range(ADDED):
        parts[np.argmax(np.diff(rows) / parts)] += 1
    gaps = zip(rows, rows[1:], parts, strict=False)
    return [round(x) for low, high, n in gaps for x in np.linspace(low, high, n + 1)[1:-1]]


def trial(sweep: pd.DataFrame, seed: int) -> dict[str, dict[str, float]]:
    """Score the start and each rule for one seed."""
    rng, x = np.random.default_rng(seed), sweep.iloc[:, 0].to_numpy()
    inner = rng.permutation(np.arange(1, len(x) - 1)).tolist()
    start = [0, len(x) - 1, *inner[:4]]
    model, before = fit_and_score(sweep, start, seed)
    picks = {
        "adaptive": np.searchsorted(x, model.suggest(ADDED, candidates=x).iloc[:, 0]).tolist(),
        "even": fill_gaps(start),
        "random": inner[4 : 4 + ADDED],
    }
    after = {rule: fit_and_score(sweep, start + new, seed)[1] for rule, new in picks.items()}
    return {"start": before, **after}


def main() -> None:
    cloud = pd.read_csv(ROOT / "data/spectra/sbdart_cloud_sweep.csv")
    sweeps = {
        "paper": spectra.paper_table(np.linspace(0, 1, 101)),
        "sbdart": cloud.iloc[:, [0, *range(3, 21, 5)]],  # every fifth bin
    }
    rows = [
        {"problem": name, "seed": seed, "rule": rule} | {k: round(v, 5) for k, v in scores.items()}
        for name, sweep in sweeps.items()
        for seed in range(SEEDS)
        for rule, scores in trial(sweep, seed).items()
    ]
    table = pd.DataFrame(rows)
    write_json(table.to_dict("list"), ROOT / "benchmarks/results/pchip_exploration.json")
    print(table.groupby(["problem", "rule"])[["nrmse", "coverage"]].median())


if __name__ == "__main__":
    main()
