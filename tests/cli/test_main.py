import os
import signal
import subprocess
import sys
import time

import pytest

from exo_lib.cli import orbit_predict
from exo_lib.cli.main import build_parser, main

SCRIPT = """
import contextlib, sys
from exo_lib.cli.main import main
fit = ["orbit", "fit", sys.argv[1], "--mass", "1", "0", "--parallax", "40", "0", "--out", "out"]
for words in (["--help"], fit, ["orbit", "predict", "nowhere", "--date", "2030"],
              ["orbit", "survey", sys.argv[1], "--out", "out"]):
    with contextlib.suppress(SystemExit):
        assert main(words) == 2
assert not {"jax", "pandas", "astropy", "matplotlib", "distributed"} & set(sys.modules)
"""


def test_help_and_refusals_import_nothing_heavy(inputs, tmp_path):
    command = [sys.executable, "-c", SCRIPT, inputs / "nan_value.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("exo-lib: error:") == 3 and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "exo-lib: interrupted. Earlier results are unharmed.\n"),
        (OSError(28, "No space left", "a.csv"), 2, "exo-lib: error: a.csv: No space left\n"),
    ],
)
def test_one_message_and_no_traceback(monkeypatch, capsys, error, status, message):
    def fail(args):
        raise error

    monkeypatch.setattr(orbit_predict, "run", fail)
    assert main(["orbit", "predict", "a", "--date", "2030"]) == status
    assert capsys.readouterr().err == message


def disguise(args):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None


def swallow(args):
    type("Collected", (), {"__del__": lambda self: signal.raise_signal(signal.SIGINT)})()
    for _ in range(3000):
        time.sleep(0.01)


@pytest.mark.parametrize("library", [disguise, swallow])
def test_no_library_hides_an_interrupt(monkeypatch, capsys, library):
    monkeypatch.setattr(orbit_predict, "run", library)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["orbit", "predict", "a", "--date", "2030"]) == 130
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert capsys.readouterr().err == "exo-lib: interrupted. Earlier results are unharmed.\n"


def test_negative_numbers_are_values():
    args = build_parser().parse_args(["orbit", "predict", "a", "--date", "-1e-3", "-.5"])
    assert args.date == ["-1e-3", "-.5"]


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME")
def test_the_compile_cache_is_the_users_own_if_they_set_one(monkeypatch, tmp_path):
    monkeypatch.setattr(orbit_predict, "run", lambda args: 0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "mine")
    for expected in ("mine", str(tmp_path / "exo-lib" / "jax")):
        main(["orbit", "predict", "a", "--date", "2030"])
        assert os.environ.pop("JAX_COMPILATION_CACHE_DIR") == expected
