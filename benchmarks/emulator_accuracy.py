"""Held-out error and coverage of the emulator under default settings. About five minutes.

SBDART: the first runs of the Sobol table against the 500 random ones. With ``--shared``, also the
giant-planet colours of Batalha et al. (2018), in the reference baselines' own splits.
"""

import resource
import runpy
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.emulator_tables import TEST, TRAIN, fit_sbdart, new_parser, record, score
from exo_lib import spectra


def sbdart(runs: int, keep: Path | None) -> dict:
    started = time.process_time()
    model = fit_sbdart(TRAIN[:runs])
    cost = {
        "cpu_seconds": time.process_time() - started,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }
    if keep:
        model.save(keep / f"sbdart_{runs}", overwrite=True)
    checks = {key: model.report[key] for key in ("cv_nrmse", "cv_coverage", "suspect_rows")}
    return {"table": "SBDART", "runs": runs, **score(model, TEST), **checks, **cost}


def batalha(runs: int, shared: Path) -> dict:
    load_split = runpy.run_path(str(shared / "spectra/baselines.py"))["load_split"]
    parameters = ["metallicity", "distance", "fsed", "phase"]
    columns = parameters + [f"bin_{w}" for w in (0.506, 0.575, 0.661, 0.721, 0.883, 0.94)]
    seeds = []
    for seed in range(3):
        split = load_split("batalha-physical", runs, seed)
        train, test = (pd.DataFrame(np.hstack(p), columns=columns) for p in (split[:2], split[2:]))
        seeds.append(score(spectra.fit(train, bounds=dict.fromkeys(parameters, (0, 1))), test))
    return {"table": "Batalha", "runs": runs, **pd.DataFrame(seeds).mean(), "by_seed": seeds}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--keep", type=Path, help="save the SBDART emulators here")
    args = parser.parse_args()
    rows = [sbdart(runs, args.keep) for runs in (100, 300, 1000)]
    rows += [batalha(runs, args.shared) for runs in (100, 300) if args.shared]
    record("emulator_accuracy", {"tables": rows})
    print(pd.DataFrame(rows).drop(columns="by_seed", errors="ignore").to_string(index=False))


if __name__ == "__main__":
    main()
