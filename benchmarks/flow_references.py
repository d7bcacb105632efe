"""How near the amortised flow comes, alone, to the reference posteriors."""

import argparse
import json
from pathlib import Path

import numpy as np

from exo_lib.inference.flow import Flow
from exo_lib.orbits.amortised import OrbitFlow, shipped_flow
from exo_lib.orbits.reading import read_observations
from exo_lib.output import write_json

RESULT = Path(__file__).parent / "results" / "flow_references.json"
LEVELS = np.linspace(0.005, 0.995, 199)
DRAWS = 10_000


def distances(draws: dict[str, np.ndarray], quantiles: dict[str, list]) -> dict[str, float]:
    """Return each parameter's Kolmogorov-Smirnov distance from reference quantiles."""
    return {
        name: float(np.abs((draws[name].reshape(-1, 1) < edges).mean(axis=0) - LEVELS).max())
        for name, edges in quantiles.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--shared", type=Path, required=True, help="holds orbits/data and orbits/reference"
    )
    folder = parser.parse_args().shared / "orbits"
    trained = shipped_flow()
    # An untrained flow is a standard normal: the least-squares fit with its errors.
    flows = {"flow": trained, "untrained": Flow(trained.dimension, trained.features)}
    systems = {}
    for path in sorted((folder / "reference").glob("*.json")):
        reference = json.loads(path.read_text())
        positions = read_observations(folder / "data" / f"{path.stem}.csv").positions
        systems[path.stem] = {}
        for label, flow in flows.items():
            source = OrbitFlow(positions, reference["mass"], reference["parallax"], flow)
            found = distances(source(DRAWS, seed=0), reference["quantiles"])
            systems[path.stem][label] = {name: round(value, 4) for name, value in found.items()}
            print(f"{path.stem:22}{label:10}", *(f"{k} {v:.3f}" for k, v in found.items()))
    medians = {
        label: float(np.median([max(row[label].values()) for row in systems.values()]))
        for label in flows
    }
    print("median of the worst distance:", medians)
    write_json({"draws": DRAWS, "median_worst": medians, "systems": systems}, RESULT)


if __name__ == "__main__":
    main()
