"""Time every command and its function on a small input, a usual one, and ten times the usual.

Run as ``python -m benchmarks.breadth`` on an idle machine. Inputs are simulated from a new seed
each time. Results are written after each case. The peers need the extra ``benchmark``.
"""

import argparse
import contextlib
import json
import secrets
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.breadth_cases import CASES, Case
from benchmarks.timing import machine, time_process, timed
from exo_lib.output import write_json

RESULT = Path(__file__).parent / "results" / "breadth.json"
#: The most that ten times the input may cost: ten times, and a fifth more for noise.
MOST_GROWTH = 12


def clear_output() -> None:
    shutil.rmtree("out", ignore_errors=True)
    Path("out").unlink(missing_ok=True)


def time_command(words: str, cache: Path) -> dict[str, float]:
    clear_output()
    return time_process("-m", "exo_lib", *words.split(), JAX_COMPILATION_CACHE_DIR=str(cache))


def time_function(function: Callable[[], Any]) -> dict[str, float]:
    clear_output()
    began, cpu_seconds = time.perf_counter(), timed(function)[0]
    return {"wall_seconds": time.perf_counter() - began, "cpu_seconds": cpu_seconds}


def time_case(name: str, case: Case, seed: int, sizes: list[str], peers: bool) -> dict[str, Any]:
    counts = {"small": case.small, "usual": case.usual, "tenfold": 10 * case.usual}
    cache = Path("caches", name).resolve()
    result: dict[str, Any] = {"unit": case.unit}
    for size in sizes:
        job, row = case.job(counts[size], seed), {"count": counts[size]}
        if job.command:
            if size == sizes[0]:
                result["cold"] = time_command(job.command, cache)
            # Another size may need other compiled code, so the first of two runs warms the cache.
            runs = [time_command(job.command, cache) for _ in range(1 + (size != sizes[0]))]
            row["command"] = runs[-1]
        if job.function:
            row["function"] = [time_function(job.function) for _ in range(2)][-1]
        if job.peers and peers:
            clear_output()
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                row["peers"] = {label: cost._asdict() for label, cost in job.peers().items()}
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


def time_start_up(peers: bool) -> dict[str, Any]:
    words = {"import exo_lib": ("-c", "import exo_lib"), "--help": ("-m", "exo_lib", "--help")}
    words |= {"import orbitize.driver": ("-c", "import orbitize.driver")} if peers else {}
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
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()
    record = {"machine": machine(), "seed": args.seed, "most_growth": MOST_GROWTH, "cases": {}}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record["start_up"] = time_start_up(args.peers)
        for name in args.only:
            try:
                result = time_case(name, CASES[name], args.seed, args.sizes, args.peers)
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
