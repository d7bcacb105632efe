import contextlib
import json
import shlex
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

from exo_lib import spectra
from exo_lib.cli.main import main
from exo_lib.errors import InputError

# Logs each start with its worker's process, and from the Nth start waits while "hold-N" exists.
SIMULATOR = """
import os, pathlib, sys, time
folder, x = pathlib.Path(__file__).parent, float(sys.argv[1])
with open(folder / "calls", "a") as log:
    print(x, os.getppid(), os.getpid(), file=log)
call = len((folder / "calls").read_text().splitlines())
while any(call >= int(path.name[5:]) for path in folder.glob("hold-*")):
    time.sleep(0.05)
print(x * x)
"""


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def start():
    """Start Python processes that end with the test."""
    started = []

    def launch(*arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started.append(psutil.Popen([sys.executable, *map(str, arguments)], **quiet))
        return started[-1]

    yield launch
    for process in started:
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                member.kill()
        process.wait()


@pytest.fixture(scope="module")
def scheduler():
    settings = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "n_workers": 1}
    with LocalCluster(dashboard_address="127.0.0.1:0", **settings) as cluster:
        yield cluster.scheduler_address


def test_killing_a_worker_and_then_the_command_loses_nothing(tmp_path, start, capsys):
    def calls():
        path = tmp_path / "calls"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def finished():
        runs = [json.loads(path.read_text()) for path in tmp_path.glob("out/runs/*.json")]
        return [run["parameters"]["x"] for run in runs if run["spectrum"]]

    (tmp_path / "simulator.py").write_text(SIMULATOR)
    (tmp_path / "hold-3").touch()
    address = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1"]
    address += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start("-m", "dask", "scheduler", "--port", 0, *address)
    for _ in range(2):
        start("-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *address)
    with Client(scheduler_file=str(address[1]), timeout=180, set_as_default=False) as client:
        client.wait_for_workers(2)
        scheduler = client.scheduler.address
    command = shlex.join([sys.executable, str(tmp_path / "simulator.py"), "{x}"])
    arguments = ["spectra", "explore", "--command", command, "--wavelengths", "0.5", "--no-plots"]
    arguments += ["--bounds", "x", "0", "1", "--budget", "8", "--initial", "7"]
    arguments += ["--out", str(tmp_path / "out"), "--scheduler", scheduler]
    loop = start("-c", "from exo_lib.cli.main import main; main()", *arguments)

    wait_for(lambda: len(calls()) >= 4)  # both workers are held inside a run
    assert main(arguments) == 2 and "Another loop" in capsys.readouterr().err
    lost, worker, simulation = calls()[-1]
    for pid in (worker, simulation):
        psutil.Process(int(pid)).kill()
    (tmp_path / "hold-3").rename(tmp_path / "hold-6")
    wait_for(lambda: len(calls()) >= 6 and len(finished()) == 4)
    loop.kill()
    loop.wait()
    before = finished()

    (tmp_path / "hold-6").unlink()
    assert main(arguments) == 0
    table = pd.read_csv(tmp_path / "out/table.csv")
    assert table["x"].nunique() == len(table) == 8 and np.isclose(table["x"], float(lost)).any()
    np.testing.assert_allclose(table["bin_0.5"], table["x"] ** 2)
    started = [float(x) for x, _, _ in calls()]
    assert all(started.count(x) == 1 + (x == float(lost)) for x in before)
    predicted = spectra.load(tmp_path / "out/model").predict([0.5])
    assert predicted["bin_0.5"][0] == pytest.approx(0.25, abs=0.02)


def test_failures_are_recorded_and_not_tried_again(tmp_path, scheduler):
    def simulator(p):
        with open(tmp_path / "calls", "a") as log:
            log.write(".")
        return {"bin_1": float("nan") if p["x"] > 0.75 else p["x"]}

    settings = {"bounds": {"x": (0, 1)}, "budget": 4, "scheduler": scheduler}
    done = spectra.explore(simulator, tmp_path / "out", accuracy=1e-9, **settings)
    assert done.failures["cause of failure"].tolist() == ["bin_1 is not finite"]
    assert len(done.table) == 3 and done.summary["converged"] is False
    spectra.explore(simulator, tmp_path / "out", **settings)
    assert (tmp_path / "calls").read_text() == "...."
    spectra.explore(simulator, tmp_path / "out", retry_failed=True, **settings)
    assert (tmp_path / "calls").read_text() == "....."
    with pytest.raises(InputError, match="holds runs made with bounds"):
        spectra.explore(simulator, tmp_path / "out", **settings | {"bounds": {"x": (0, 2)}})


def test_it_builds_on_a_table_and_stops_at_the_accuracy(tmp_path, scheduler):
    table = {"x": [0, 0.5, 1], "g": [2, 2, 2], "bin_1.00": [0, 1, 2]}
    settings = {"table": table, "budget": 50, "accuracy": 0.3, "scheduler": scheduler}
    done = spectra.explore(lambda p: {"bin_1": p["g"] * p["x"]}, tmp_path, **settings)
    assert done.summary["converged"] and done.summary["finished"] == 4
    np.testing.assert_allclose(done.table["bin_1.0"], 2 * done.table["x"])


def test_a_broken_simulator_stops_the_loop_and_other_folders_are_left_alone(tmp_path, scheduler):
    settings = {"bounds": {"x": (0, 1)}, "budget": 100, "scheduler": scheduler}
    with pytest.raises(InputError, match=r"4 of 4 runs failed.*KeyError: 'y'"):
        spectra.explore(lambda p: p["y"], tmp_path / "out", **settings)
    with pytest.raises(InputError, match="not an exploration"):
        spectra.explore(lambda p: p["y"], tmp_path, **settings)
