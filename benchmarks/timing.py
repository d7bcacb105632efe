"""Clocks for the benchmarks."""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

# A child starts with its parent's peak memory, so a small process stands between.
_LAUNCHER = """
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


def machine() -> str:
    return f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"


def time_process(*words: object, **environment: str) -> dict[str, float]:
    """Run Python with these arguments in a new process. An unconverged fit has status 3."""
    command = [sys.executable, "-c", _LAUNCHER, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    figures = json.loads(done.stdout)
    if figures["status"] not in (0, 3):
        raise RuntimeError(done.stderr[-1000:])
    return figures


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    """Return the CPU seconds of this process and its children, and the function's result."""
    start = time.process_time() + sum(os.times()[2:4])
    result = function()
    return time.process_time() + sum(os.times()[2:4]) - start, result
