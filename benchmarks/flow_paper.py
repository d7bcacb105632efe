"""Table 1 of Liang et al. (2025) again: three samplers on beta Pic b, under the authors' priors."""

import time

import numpy as np

from benchmarks.flow_references import ROOT
from exo_lib.orbits.config import read_config
from exo_lib.orbits.fit import fit_orbit
from exo_lib.orbits.problem import define_problem
from exo_lib.output import write_json

RESULTS = ROOT / "benchmarks" / "results"
ESS, KEPT = 4000, 3000


def main() -> None:
    table, config = ROOT / "data/orbits/betaPic_paper.csv", ROOT / "data/orbits/betaPic_paper.toml"
    problem = define_problem(
        table, mass=(1.75, 0.05), parallax=(51.44, 0.12), **read_config(config)
    )
    fit_orbit(problem, method="fm-mcmc", ess=ESS)  # compiles
    methods = {}
    for method in "fm-mcmc", "ptmcmc", "nested":
        began = time.process_time()
        fit = fit_orbit(problem, method=method, ess=ESS)
        names = ["converged", "ess", "mean_log_likelihood", "log_evidence", "log_evidence_error"]
        methods[method] = {
            "cpu_seconds": time.process_time() - began,
            "max_log_likelihood": float(fit.result.log_likelihood.max()),
            **{name: fit.summary[name] for name in names},
        }
        print(method, methods[method])
    write_json({"ess": ESS, "methods": methods}, RESULTS / "flow_paper.json")
    nested = {name: draws.astype(np.float32) for (name, _), draws in fit.values(KEPT).items()}
    np.savez_compressed(RESULTS / "flow_paper_nested.npz", **nested)


if __name__ == "__main__":
    main()
