"""How near the amortised flow comes, alone, to the reference posteriors."""

import argparse
import json
from pathlib import Path

import numpy as np

from exo_lib.inference.flow import Flow
from exo_lib.orbits.amortised import draw_orbits, shipped_flow
from exo_lib.orbits.reading import read_observations
from exo_lib.output import write_json

ROOT = Path(__file__).parent.parent
RESULT = ROOT / "benchmarks" / "results" / "flow_references.json"
LEVELS = np.linspace(0.005, 0.995, 199)
DRAWS = 10_000


def load_references(description: str | None) -> dict[str, dict]:
    """Return each reference with its ``observations``: the project's own, or ``--shared``."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--shared", type=Path, help="holds orbits/data and orbits/reference")
    shared = parser.parse_args().shared
    tables = shared / "orbits/data" if shared else ROOT / "data/orbits"
    references = shared / "orbits/reference" if shared else ROOT / "tests/data/reference"
    return {
        path.stem: json.loads(path.read_text())
        | {"observations": read_observations(tables / f"{path.stem}.csv")}
        for path in sorted(references.glob("*.json"))
    }


def distances(draws: dict[str, np.ndarray], reference: dict) -> dict[str, float]:
    """Return each parameter's Kolmogorov-Smirnov distance from a reference's quantiles."""
    found = {}
    for name, edges in reference["quantiles"].items():
        below = np.searchsorted(np.sort(draws[name], axis=None), edges) / draws[name].size
        found[name] = round(float(np.abs(below - LEVELS).max()), 4)
    return found


def score(flow: Flow, references: dict[str, dict]) -> dict:
    """Return a network's distances from every reference, and the median of each one's worst."""
    systems = {}
    for name, reference in references.items():
        priors = reference["mass"], reference["parallax"]
        draws = draw_orbits(reference["observations"].positions, *priors, DRAWS, flow=flow)
        systems[name] = distances(draws, reference)
    worst = [max(row.values()) for row in systems.values()]
    return {"median_worst": float(np.median(worst)), "systems": systems}


def main() -> None:
    references, trained = load_references(__doc__), shipped_flow()
    # An untrained flow is a standard normal: the least-squares fit with its errors.
    flows = {"flow": trained, "untrained": Flow(trained.dimension, trained.features)}
    scores = {label: score(flow, references) for label, flow in flows.items()}
    for name in references:
        worst = (f"{label} {max(s['systems'][name].values()):.3f}" for label, s in scores.items())
        print(f"{name:24}", *worst)
    print(f"{'median':24}", *(f"{label} {s['median_worst']:.3f}" for label, s in scores.items()))
    write_json({"draws": DRAWS, **scores}, RESULT)


if __name__ == "__main__":
    main()
