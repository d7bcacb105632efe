"""Burn-in from the prior, from least squares and from the flow, with everything else alike.

Two costs are measured. ``fit`` is all that precedes a fit's first kept draw, tuning included; its
seconds are those of a whole short fit. ``search`` is the one stage that a start can shorten: one
run's annealing, until it reaches the posterior. Both include the making of the start. The start
``no network`` is the least-squares fit that conditions the flow, with Gaussian scatter about it.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

from benchmarks.flow_references import ROOT, load_references
from exo_lib.inference.run import explore, population_size
from exo_lib.orbits.amortised import OrbitFlow
from exo_lib.orbits.arc.start import LeastSquaresStart
from exo_lib.orbits.fit import fit_orbit
from exo_lib.orbits.layout import build_model
from exo_lib.orbits.problem import Problem, define_problem
from exo_lib.orbits.starts import Guesser
from exo_lib.output import write_json
from exo_lib.precision import double_precision

RESULT = ROOT / "benchmarks" / "results" / "flow_burn_in.json"
STARTS = ("prior", "least-squares", "no network", "flow")
DRAWERS = {"no network": LeastSquaresStart, "flow": OrbitFlow}
STAGES, COSTS = ("fit", "search"), ("evaluations", "cpu_seconds")


def fit_cost(problem: Problem, priors: dict, start: str) -> dict:
    began = time.process_time()
    if start == "flow":
        fit = fit_orbit(problem, method="fm-mcmc", ess=1000)
    else:
        positions = problem.data.observations.positions
        given = DRAWERS[start](positions, **priors) if start in DRAWERS else start
        fit = fit_orbit(problem, method="ptmcmc", start=given, ess=1000)
    return {
        "evaluations": fit.summary["burn_in_evaluations"],
        "cpu_seconds": time.process_time() - began,
        "converged": fit.converged,
    }


@double_precision
def search_costs(problem: Problem, priors: dict) -> dict[str, dict]:
    guesser, costs = Guesser(problem), {}
    model = jax.device_put(build_model(problem, guesser.pilot(0)[0]))
    count = population_size(len(problem.parameters.priors))
    for start in STARTS:
        rng, began, points, cost = np.random.default_rng(0), time.process_time(), None, 0
        if start in DRAWERS:
            drawer = DRAWERS[start](problem.data.observations.positions, **priors)
            points, cost = model.encode(guesser.from_draws(rng, drawer(count))), drawer.evaluations
        elif start == "least-squares":
            guess, cost = guesser.least_squares(rng, count, np.inf)
            points = model.encode(guess)
        cost += explore(rng, model, points, count).evaluations
        costs[start] = {"evaluations": cost, "cpu_seconds": time.process_time() - began}
    return costs


def measure(reference: dict) -> dict:
    priors = {name: tuple(reference[name]) for name in ("mass", "parallax")}
    problem = define_problem(reference["observations"], **priors)
    fit_cost(problem, priors, "flow")  # compiles for this table's shape
    fits = {start: fit_cost(problem, priors, start) for start in STARTS}
    return {"fit": fits, "search": search_costs(problem, priors)}


def command_seconds(method: str) -> float:
    """Return the CPU seconds of the command on beta Pic b, once its compiled code is cached."""
    command = [sys.executable, "-m", "exo_lib", "orbit", "fit", "--method", method, "--no-plots"]
    command += [ROOT / "data/orbits/betaPic_paper.csv", "--mass", "1.75", "0.05"]
    command += ["--parallax", "51.44", "0.12", "--ess", "10000", "--overwrite", "--out"]
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            before = os.times()
            subprocess.run([*command, Path(folder, "fit")], check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    systems = {name: measure(reference) for name, reference in load_references(__doc__).items()}

    def ratio(stage: str, start: str, cost: str) -> float:
        rows = (system[stage] for system in systems.values())
        return float(np.median([row[start][cost] / row["flow"][cost] for row in rows]))

    ratios = {
        stage: {start: {cost: ratio(stage, start, cost) for cost in COSTS} for start in STARTS[:-1]}
        for stage in STAGES
    }
    commands = {method: command_seconds(method) for method in ("ptmcmc", "fm-mcmc")}
    print("median cost over the flow's:", ratios, "\nwhole command, CPU seconds:", commands)
    write_json({"ratios": ratios, "command_cpu_seconds": commands, "systems": systems}, RESULT)


if __name__ == "__main__":
    main()
