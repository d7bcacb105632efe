"""A survey on a real scheduler and workers, on loopback, with a worker and then itself killed."""

import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from exo_lib.cli.main import main
from exo_lib.orbits import OrbitFit

COUNT = 6


@pytest.fixture
def start(tmp_path):
    """Start Python modules, each in an empty folder, and stop them all afterwards."""
    started = []

    def launch(*words):
        (folder := tmp_path / f"process{len(started)}").mkdir()
        with (folder / "log").open("w") as log:
            command = [sys.executable, "-m", *map(str, words)]
            started.append(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()


def wait_for(condition):
    deadline = time.monotonic() + 400
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def test_nothing_finished_is_lost_and_workers_do_not_matter(start, inputs, tmp_path):
    clean, out = pd.read_csv(inputs / "clean_seppa.csv"), tmp_path / "out"
    for index in range(COUNT):
        clean.assign(sep=clean.sep + index).to_csv(tmp_path / f"s{index}.csv", index=False)
    priors = {"mass": 1.2, "mass_err": 0.05, "parallax": 40, "parallax_err": 0.1}
    systems = pd.DataFrame({"file": [f"s{index}.csv" for index in range(COUNT)], **priors})
    systems.to_csv(tmp_path / "all.csv", index=False)
    systems.tail(1).to_csv(tmp_path / "one.csv", index=False)

    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    contact = tmp_path / "scheduler.json"
    start("dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", contact)
    wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    worker = ["dask", "worker", address, *loopback, "--nthreads", 1, "--no-nanny"]
    doomed = start(*worker)
    settings = ["--ess", "200", "--no-plots"]
    words = [
        "orbit",
        "survey",
        tmp_path / "all.csv",
        "--out",
        out,
        "--scheduler",
        address,
        *settings,
    ]
    command = start("exo_lib", *words)

    def finished():
        return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("s?/survey.json")}

    wait_for(finished)
    doomed.kill()
    doomed.wait()
    start(*worker)
    wait_for(lambda: len(finished()) >= 3)
    command.kill()
    command.wait()
    kept = finished()
    assert len(kept) < COUNT and all(OrbitFit.load(path).converged for path in out.glob("s?"))

    assert main(list(map(str, words))) == 0
    assert len(finished()) == COUNT and kept.items() <= finished().items()
    assert pd.read_csv(out / "summary.csv").status.tolist() == ["converged"] * COUNT

    alone = ["orbit", "survey", str(tmp_path / "one.csv"), "--out", str(tmp_path / "alone")]
    assert main([*alone, *settings]) == 0
    there, here = (OrbitFit.load(tmp_path / name / f"s{COUNT - 1}") for name in ("out", "alone"))
    np.testing.assert_array_equal(there.result.draws["sma"], here.result.draws["sma"])
