import json
import subprocess
import sys

import pandas as pd
import pytest

from exo_lib import spectra
from exo_lib.cli.main import main


def in_new_process(*arguments):
    """Run a command, and say whether it imported JAX."""
    code = "import sys; from exo_lib.cli.main import main; s = main(); print('jax' in sys.modules)"
    command = [sys.executable, "-c", f"{code}; sys.exit(s)", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_fit_suggest_and_predict(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = spectra.paper_table([0.1, 0.5, 0.9])[["x", "bin_2"]].rename(columns={"x": "$a_$"})
    table.to_csv("runs.csv", index=False)
    fit = ["spectra", "fit", "runs.csv", "--out", "model", "--bounds", "$a_$", "0", "1"]
    assert main([*fit, "--live-points", "100"]) == 0
    assert json.loads((tmp_path / "model/summary.json").read_text())["model"] == "pchip"
    assert {path.stem for path in tmp_path.glob("model/*.png")} == {"bands", "spread", "spectrum"}
    assert main(fit) == 2 and "--overwrite" in capsys.readouterr().err

    assert main(["spectra", "suggest", "model", "--count", "3", "--out", "next.csv"]) == 0
    assert list(pd.read_csv("next.csv").nunique().items()) == [("$a_$", 3)]

    done = in_new_process("spectra", "predict", "model", "runs.csv", "--out", "spectra.csv")
    assert done.returncode == 0 and done.stdout.endswith("False\n")
    predicted = pd.read_csv("spectra.csv")
    assert list(predicted) == ["$a_$", "bin_2", "sd_2"]
    assert predicted["bin_2"].tolist() == pytest.approx(table["bin_2"].tolist(), abs=1e-3)

    assert (
        main(["spectra", "predict", "model", "runs.csv", "--out", "runs.csv", "--overwrite"]) == 2
    )


def test_a_refusal_imports_no_jax_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spectra.paper_table().to_csv("runs.csv", index=False)
    done = in_new_process("spectra", "fit", "runs.csv", "--out", "m", "--height-bounds", "0", "1")
    assert (done.returncode, done.stdout) == (2, "False\n") and "bin_5" in done.stderr
    assert not (tmp_path / "m").exists()
