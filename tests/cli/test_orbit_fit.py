import json
import subprocess
import sys

import pytest

from exo_lib.cli.main import main

PRIORS = ["--mass", "1.2", "0.05", "--parallax", "40", "0.1"]


def fit(table, out, *more):
    return main(["orbit", "fit", str(table), *PRIORS, "--out", str(out), *more])


def test_a_fit_writes_results_and_figures_and_never_replaces_them(inputs, tmp_path, capsys):
    assert fit(inputs / "clean_seppa.csv", tmp_path, "--ess", "1000") == 0
    printed = capsys.readouterr().out
    assert "Converged" in printed and "period" in printed and "deg" in printed
    summary = (tmp_path / "summary.json").read_text()
    assert json.loads(summary)["converged"] is True
    assert len({path.stem for path in tmp_path.glob("*.png")}) >= 4
    assert fit(inputs / "short_arc.csv", tmp_path) == 2
    assert (tmp_path / "summary.json").read_text() == summary


def test_a_spent_budget_exits_3_and_marks_the_results(inputs, tmp_path, capsys):
    options = ["--ess", "1000000", "--max-seconds", "0.01", "--no-plots"]
    assert fit(inputs / "short_arc.csv", tmp_path, *options) == 3
    assert "NOT CONVERGED" in capsys.readouterr().out
    assert json.loads((tmp_path / "summary.json").read_text())["converged"] is False


def test_the_flow_alone_exits_0_and_is_marked(inputs, tmp_path, capsys):
    assert (
        fit(inputs / "short_arc.csv", tmp_path, "--method", "flow", "--ess", "400", "--no-plots")
        == 0
    )
    assert "APPROXIMATE" in capsys.readouterr().out
    assert json.loads((tmp_path / "summary.json").read_text())["converged"] is None


@pytest.mark.parametrize("name", ["blank_error", "large_gamma"])
def test_a_refusal_imports_no_jax_and_writes_nothing(name, inputs, tmp_path):
    code = "import sys; from exo_lib.cli.main import main; print(main(), 'jax' in sys.modules)"
    words = ["orbit", "fit", inputs / f"{name}.csv", *PRIORS, "--out", tmp_path / "fit"]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.stdout == "2 False\n" and "error" in done.stderr
    assert not list(tmp_path.iterdir())
