"""CPU time of the emulator on 300 SBDART runs, beside scikit-learn and beside SBDART itself.

The peer is one scikit-learn Gaussian process a bin, with an ARD Matérn 5/2 kernel and a nugget.
With ``--shared`` it is the reference baselines' ``fit_gp``. Our time includes compilation, the
cross-validation and the sensitivity report.
"""

import importlib.util
import runpy
import warnings
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.emulator_tables import TEST, TRAIN, fit_sbdart, new_parser, record, score
from benchmarks.timing import timed
from exo_lib import spectra
from exo_lib.spectra.sbdart import BOUNDS, simulate

RUNS, SIMULATIONS = 300, 10


def fit_peer(x: np.ndarray, y: np.ndarray) -> Any:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    lengths = np.full(x.shape[1], x.shape[1] ** 0.5 / 2)
    kernel = 1.0 * kernels.Matern(lengths, (0.01, 1000), nu=2.5) + kernels.WhiteKernel(0.001)
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--retrieval", action="store_true", help="also time one retrieval")
    args = parser.parse_args()
    peer = fit_peer
    if args.shared:
        peer = runpy.run_path(str(args.shared / "spectra/baselines.py"))["fit_gp"]

    ours, model = timed(lambda: fit_sbdart(TRAIN[:RUNS]))
    unit = model.table.to_unit(model.table.x)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        theirs, _ = timed(lambda: [peer(unit, column) for column in model.table.y.T])
    results = {"runs": RUNS, **score(model, TEST), "fit_seconds": ours, "peer_seconds": theirs}
    results["fit_ratio"] = theirs / ours

    points = spectra.sobol_design(BOUNDS, 10_000, seed=1)
    results["prediction_seconds"] = timed(lambda: model.predict(points))[0] / len(points)
    if importlib.util.find_spec("libsbdart"):
        planets = points[:SIMULATIONS].to_dict("records")
        results["sbdart_seconds"] = timed(lambda: list(map(simulate, planets)))[0] / SIMULATIONS
        results["prediction_ratio"] = results["sbdart_seconds"] / results["prediction_seconds"]
    if args.retrieval:
        value = TEST.filter(like="bin_").to_numpy()[0]
        spectrum = spectra.Spectrum(model.table.wavelengths, value, 0.01 * value)
        results["retrieval_seconds"], found = timed(lambda: spectra.retrieve(model, spectrum))
        results["retrieval_converged"] = found.converged
    record("emulator_speed", results)
    print(*(f"{name}: {value:.4g}" for name, value in results.items()), sep="\n")


if __name__ == "__main__":
    main()
