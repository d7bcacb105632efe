"""Time every command and its function on a small input, a usual one, and ten times the usual.

Run as ``python -m benchmarks.breadth`` on an idle machine. Inputs are simulated from a new seed
each time. Results are written after each case.
"""

import argparse
import contextlib
import json
import os
import platform
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.breadth_cases import CASES, Case
from exo_lib.output import write_json

RESULT = Path(__file__).parent / "results" / "breadth.json"
#: After a command this long, start-up matters little, so its function is not timed as well.
LONG_SECONDS = 8
#: The most that ten times the input may cost: ten times, and a fifth more for noise.
MOST_GROWTH = 12

# A child starts with its parent's peak memory, so a small process stands between.
LAUNCHER = """
import json, os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(json.dumps({
    "wall_seconds": time.perf_counter() - began,
    "cpu_seconds": usage.ru_utime + usage.ru_stime,
    "peak_mb": usage.ru_maxrss / 1024 ** (2 if sys.platform == "darwin" else 1),
    "status": os.waitstatus_to_exitcode(status),
}))
"""


def clear_output() -> None:
    shutil.rmtree("out", ignore_errors=True)
    Path("out").unlink(missing_ok=True)


def time_process(*words: str, **environment: str) -> dict[str, float]:
    """Run Python with these arguments in a new process."""
    clear_output()
    words = (sys.executable, "-c", LAUNCHER, *words)
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    figures = json.loads(done.stdout)
    if figures["status"] not in (0, 3):
        raise RuntimeError(done.stderr[-1000:])
    return figures


def time_function(function: Callable[[], Any]) -> dict[str, float]:
    """Call a function here, counting the CPU time of any workers too."""

    def cpu() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    clear_output()
    began, spent = time.perf_counter(), cpu()
    function()
    return {"wall_seconds": time.perf_counter() - began, "cpu_seconds": cpu() - spent}


def time_case(name: str, case: Case, seed: int, sizes: list[str]) -> dict[str, Any]:
    counts = {"small": case.small, "usual": case.usual, "tenfold": 10 * case.usual}
    cache = {"JAX_COMPILATION_CACHE_DIR": str(Path("caches", name).resolve())}
    result: dict[str, Any] = {"unit": case.unit}
    for size in sizes:
        job, row = case.job(counts[size], seed), {"count": counts[size]}
        if job.command:
            words = "-m", "exo_lib", *job.command.split()
            if size == sizes[0]:
                result["cold"] = time_process(*words, **cache)
            row["command"] = time_process(*words, **cache)
        if job.function and row.get("command", {}).get("wall_seconds", 0) < LONG_SECONDS:
            if size == sizes[0]:
                time_function(job.function)  # imports and compiles
            row["function"] = time_function(job.function)
        result[size] = row
    if "usual" in result and "tenfold" in result:
        result["growth"] = growth(result["usual"], result["tenfold"])
        result["proportionate"] = max(result["growth"].values()) <= MOST_GROWTH
    return result


def growth(usual: dict[str, Any], tenfold: dict[str, Any]) -> dict[str, float]:
    """The cost of ten times the input, as a multiple of the usual one's."""
    return {
        f"{kind}_{cost}": tenfold[kind][cost] / usual[kind][cost]
        for kind in ("command", "function")
        for cost in ("cpu_seconds", "peak_mb")
        if cost in usual.get(kind, {}) and cost in tenfold.get(kind, {})
    }


def time_start_up() -> dict[str, Any]:
    words = {"import exo_lib": ("-c", "import exo_lib"), "--help": ("-m", "exo_lib", "--help")}
    return {
        name: min((time_process(*each) for _ in range(3)), key=lambda row: row["wall_seconds"])
        for name, each in words.items()
    }


def main() -> None:
    sizes = ["small", "usual", "tenfold"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    parser.add_argument("--sizes", nargs="+", choices=sizes, default=sizes)
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), default=RESULT)
    args = parser.parse_args()
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    record = {"machine": machine, "seed": args.seed, "most_growth": MOST_GROWTH, "cases": {}}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record["start_up"] = time_start_up()
        for name in args.only:
            try:
                result = time_case(name, CASES[name], args.seed, args.sizes)
            except Exception as error:  # a failure is a finding, and the other cases still count
                print(error, file=sys.stderr)
                result = {"unit": CASES[name].unit, "failed": type(error).__name__}
            record["cases"][name] = result
            write_json(record, args.out)
            print(name, json.dumps(result), flush=True)
    cases = record["cases"].items()
    if faults := [k for k, v in cases if "failed" in v or not v.get("proportionate", True)]:
        sys.exit(f"Failed, or grew faster than the input: {', '.join(faults)}")


if __name__ == "__main__":
    main()
