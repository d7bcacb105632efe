"""Time, memory and accuracy of the emulator at its size limits. About five minutes.

The simulator is a smooth test function whose parameters matter less and less. The cost of a fit
is proportional to the number of groups of bins, which is at most 24.
"""

import resource
import time

import numpy as np
import pandas as pd

from benchmarks.emulator_tables import new_parser, record, score
from exo_lib import spectra

SIZES = (200, 40, 500), (10_000, 40, 2)  # runs, parameters, bins: in order of rising memory


def simulate(points: pd.DataFrame, bins: int) -> pd.DataFrame:
    x, wavelengths = points.to_numpy(), np.linspace(1, 2, bins)
    index = np.arange(1, x.shape[1] + 1)[:, None]
    depth = x**2 @ (np.sin(3 * index * wavelengths) ** 2 / index)
    heights = pd.DataFrame(np.exp(-depth), columns=[f"bin_{w:.4f}" for w in wavelengths])
    return pd.concat([points, heights / (1 + x[:, :1] * x[:, 1:2])], axis=1)


def measure(runs: int, parameters: int, bins: int) -> dict:
    bounds = {f"p{index}": (0.0, 1.0) for index in range(parameters)}
    train, test = (simulate(spectra.sobol_design(bounds, n, n), bins) for n in (runs, 500))
    marks = [time.process_time()]
    model = spectra.fit(train, bounds=bounds)
    marks.append(time.process_time())
    scores = score(model, test)
    marks.append(time.process_time())
    model.suggest(10)
    marks.append(time.process_time())
    steps = ("fit_seconds", "predict_seconds", "suggest_seconds")
    return {
        "runs": runs,
        "parameters": parameters,
        "bins": bins,
        **scores,
        **dict(zip(steps, np.diff(marks), strict=True)),
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def main() -> None:
    new_parser(__doc__).parse_args()
    rows = [measure(*size) for size in SIZES]
    record("emulator_limits", {"tables": rows})
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
