import sys

import numpy as np
import psutil
import pytest

from exo_lib.errors import InputError
from exo_lib.spectra.simulator import as_simulator


def script(code, *arguments, wavelengths=(), timeout=60):
    return as_simulator([sys.executable, "-c", code, *arguments], wavelengths, timeout)


def test_a_command_gets_json_and_placeholders_and_no_shell():
    code = (
        "import json, sys; print('{starting}'); p = json.load(sys.stdin);"
        "assert sys.argv[2] == '$HOME; *';"
        "print(json.dumps({'bin_1': p['a; b'], 'bin_2': sys.argv[1], 'note': 'hi'}, indent=1))"
    )
    assert script(code, "{a; b}", "$HOME; *")({"a; b": 0.1}) == {"bin_1": 0.1, "bin_2": 0.1}


def test_a_function_may_print_and_return_an_array():
    def function(p):
        sys.stdout.write("working")
        return np.array([1, 2]) * p["x"]

    assert as_simulator(function, [0.5, 2], 60)({"x": 3.0}) == {"bin_0.5": 3, "bin_2.0": 6}


def test_a_function_in_a_file_travels_without_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = tmp_path / "model.py"
    path.write_text("import math\nK = 2\ndef run(p):\n    return {'bin_1': K * math.exp(p['x'])}\n")
    simulate = as_simulator(f"{path}:run", (), 60)
    with pytest.raises(InputError, match="Cannot load"):
        as_simulator(f"{path}:walk", (), 60)
    path.unlink()
    assert simulate({"x": 0.0}) == {"bin_1": 2}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("raise ValueError('no convergence')", "exit status 1: ValueError: no convergence"),
        ("print(1, 2); print(3)", "in place of 2 numbers"),
        ("pass", "in place of 2 numbers"),
    ],
)
def test_a_failure_gives_its_cause(code, cause):
    with pytest.raises(RuntimeError, match=cause):
        script(code, wavelengths=[1, 2])({"x": 0.0})


def test_a_hung_run_is_stopped_with_its_children(tmp_path):
    code = (
        "import pathlib, subprocess, sys;"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(100)']);"
        "pathlib.Path(sys.argv[1]).write_text(str(child.pid)); child.wait()"
    )
    with pytest.raises(RuntimeError, match="timeout of 3 s"):
        script(code, str(tmp_path / "pid"), timeout=3)({})
    pid = int((tmp_path / "pid").read_text())
    children = [process for process in psutil.process_iter() if process.pid == pid]
    _, left = psutil.wait_procs(children, timeout=2)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
