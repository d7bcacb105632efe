"""Time a survey on one worker and on two, and a fit with its figures and without.

Run as ``python -m benchmarks.survey_speed``, on two idle cores. Each figure is a whole command's.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.survey_calibration import ESS, RESULTS, simulate
from exo_lib.output import write_json

BETA_PIC = Path(__file__).parent.parent / "data" / "orbits" / "betaPic_paper.csv"


def seconds(cores: list[int], *words: object) -> float:
    """The wall time of one ``exo-lib orbit`` command, confined to these cores."""
    command = [sys.executable, "-m", "exo_lib", "orbit", *map(str, words), "--overwrite"]
    began = time.perf_counter()
    subprocess.run(
        command, check=True, capture_output=True, preexec_fn=lambda: os.sched_setaffinity(0, cores)
    )
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=60, help="systems in the survey")
    count, cores = parser.parse_args().count, sorted(os.sched_getaffinity(0))[:2]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fit = [
            "fit",
            BETA_PIC,
            "--mass",
            1.75,
            0.05,
            "--parallax",
            51.44,
            0.12,
            "--out",
            folder / "a",
        ]
        pairs = [[seconds(cores, *fit, *more) for more in ([], ["--no-plots"])] for _ in range(4)]
        drawn, plain = np.median(pairs[1:], axis=0)  # the first pair fills the compile cache
        survey = [
            "survey",
            folder / "systems.csv",
            "--out",
            folder / "b",
            "--ess",
            ESS,
            "--no-plots",
        ]
        simulate(folder, min(count, 12))
        seconds(cores, *survey)
        simulate(folder, count)
        two, one = (seconds(cores[:n], *survey, "--workers", n) for n in (2, 1))
    record = {
        "figures": {"with": drawn, "without": plain, "ratio": drawn / plain},
        "survey": {"systems": count, "one_worker": one, "two_workers": two, "ratio": one / two},
    }
    write_json(record, RESULTS / "survey_speed.json")
    print(record)


if __name__ == "__main__":
    main()
