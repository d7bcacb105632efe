"""Burn-in from the prior, from least squares and from the flow, with everything else alike.

Every fit ends its burn-in by the same test. The fits ask for few draws, so nearly all their CPU
time is burn-in, the flow's own cost included. The whole command is timed too, for its start-up.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.flow_references import ROOT, distances, load_references
from exo_lib.orbits.fit import fit_orbit
from exo_lib.output import write_json

RESULT = ROOT / "benchmarks" / "results" / "flow_burn_in.json"
STARTS = {
    "prior": {"method": "ptmcmc", "start": "prior"},
    "least-squares": {"method": "ptmcmc", "start": "least-squares"},
    "flow": {"method": "fm-mcmc"},
}


def measure(reference: dict, start: str) -> dict:
    priors = {name: tuple(reference[name]) for name in ("mass", "parallax")}
    began = time.process_time()
    fit = fit_orbit(reference["observations"], ess=1000, **priors, **STARTS[start])
    return {
        "cpu_seconds": time.process_time() - began,
        "evaluations": fit.summary["burn_in_evaluations"],
        "converged": fit.converged,
        "worst_distance": max(distances(fit.result.draws, reference).values()),
    }


def command_seconds(method: str) -> float:
    """Return the CPU seconds of the command on beta Pic b, once its compiled code is cached."""
    command = [sys.executable, "-m", "exo_lib", "orbit", "fit", "--method", method, "--no-plots"]
    command += [ROOT / "data/orbits/betaPic_paper.csv", "--mass", "1.75", "0.05"]
    command += ["--parallax", "51.44", "0.12", "--ess", "10000", "--overwrite"]
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            before = os.times()
            subprocess.run(
                [*command, "--out", Path(folder, "fit")], check=True, capture_output=True
            )
    after = os.times()
    return after.children_user + after.children_system - sum(before[2:4])


def main() -> None:
    systems = {}
    for name, reference in load_references(__doc__).items():
        measure(reference, "flow")  # compiles for this table's shape
        systems[name] = {start: measure(reference, start) for start in STARTS}
        cells = (
            f"{s} {r['evaluations']:>9,} {r['cpu_seconds']:.2f} s" for s, r in systems[name].items()
        )
        print(f"{name:24}", *cells, sep="  ")
    ratios = {
        start: {
            cost: float(
                np.median([row[start][cost] / row["flow"][cost] for row in systems.values()])
            )
            for cost in ("evaluations", "cpu_seconds")
        }
        for start in ("prior", "least-squares")
    }
    commands = {method: command_seconds(method) for method in ("ptmcmc", "fm-mcmc")}
    print("median cost over the flow's:", ratios, "\nwhole command, CPU seconds:", commands)
    write_json({"ratios": ratios, "command_cpu_seconds": commands, "systems": systems}, RESULT)


if __name__ == "__main__":
    main()
