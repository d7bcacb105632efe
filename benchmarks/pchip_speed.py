"""CPU time for one bin of the spectra paper: ours against plain dynesty around SciPy.

Both use 500 live points on the same likelihood and prior, so their evidences are equally precise.
"""

import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

import dynesty
import numpy as np
from scipy.interpolate import PchipInterpolator

from exo_lib import spectra
from exo_lib.output import write_json
from exo_lib.spectra.pchip import ordered_knots

PAPER = {"noise": 0.001, "bounds": {"x": (0, 1)}, "height_bounds": (0, 1.5), "workers": 1}


def ours(columns: list[str]) -> dict[str, float]:
    """Time the whole public fit, for each bin."""
    started = time.process_time()
    report = spectra.fit(spectra.paper_table()[["x", *columns]], **PAPER).report
    third = columns.index("bin_3")
    return {
        "cpu_seconds": (time.process_time() - started) / len(columns),
        "calls": report["evaluations"] / len(columns),
        "log_evidence": report["bin_log_evidence"][third],
        "log_evidence_error": report["bin_log_evidence_error"][third],
    }


def spline_problem(x: np.ndarray, y: np.ndarray, top: float) -> tuple[Callable, Callable, int]:
    """The paper's model as dynesty takes it: a log likelihood, a prior's transform and a size."""
    constant = -len(x) * np.log(np.sqrt(2 * np.pi) * PAPER["noise"])
    powers = 1 / np.arange(4, 0, -1)

    def transform(unit: np.ndarray) -> np.ndarray:
        inner = 0.1 * np.arange(1, 5) + 0.5 * np.cumprod(unit[3::-1] ** powers)[::-1]
        return np.concatenate([inner, top * unit[4:]])

    def log_likelihood(theta: np.ndarray) -> float:
        curve = PchipInterpolator([0, *theta[:4], 1], theta[4:])(x)
        return constant - 0.5 * np.sum(((curve - y) / PAPER["noise"]) ** 2)

    unit = np.random.default_rng(0).random(10)
    np.testing.assert_allclose(transform(unit)[:4], ordered_knots(unit[:4, None], 0.1)[1:-1, 0])
    return log_likelihood, transform, 10


def plain() -> dict[str, float]:
    """Time dynesty with its defaults on bin 3."""
    problem = spline_problem(*spectra.paper_table()[["x", "bin_3"]].to_numpy().T, top=1.5)
    started = time.process_time()
    sampler = dynesty.NestedSampler(*problem, nlive=500, rstate=np.random.default_rng(0))
    sampler.run_nested(print_progress=False)
    return {
        "cpu_seconds": time.process_time() - started,
        "calls": sampler.ncall,
        "log_evidence": sampler.results.logz[-1],
        "log_evidence_error": sampler.results.logzerr[-1],
    }


def main() -> None:
    results = {
        "six_bins_with_start_up": ours([f"bin_{b}" for b in range(1, 7)]),
        "one_more_bin": ours(["bin_3"]),
    }
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    results["plain_dynesty"] = peer = plain()
    for row in results.values():
        row["speed_up"] = peer["cpu_seconds"] / row["cpu_seconds"]
    write_json(
        {"fits": results, "peak_mb": peak}, Path(__file__).parent / "results/pchip_speed.json"
    )
    print(results, f"{peak:.0f} MB")


if __name__ == "__main__":
    main()
