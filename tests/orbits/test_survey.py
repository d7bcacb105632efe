"""The survey's book-keeping, with a made-up fit in this process. tests/cli has the real thing."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest

from exo_lib.cli.main import main
from exo_lib.errors import InputError
from exo_lib.orbits import fit_survey, survey
from exo_lib.orbits.systems import read_systems

HEADER = "file,mass,mass_err,parallax,parallax_err\n"


@pytest.fixture
def fitted(monkeypatch, made_up_fit, inputs, tmp_path):
    """The masses of the systems fitted so far. A mass of 3 does not converge, and 4 crashes."""
    masses = []

    def fit_orbit(problem, **settings):
        masses.append(mass := problem.parameters.priors["mtot", 0].value)
        if mass == 4:
            raise MemoryError("too much")
        summary = made_up_fit.summary | {"converged": mass != 3}
        return replace(made_up_fit, result=replace(made_up_fit.result, summary=summary))

    def run_tasks(function, tasks, **where):
        for key, arguments in tasks.items():
            try:
                yield key, function(*arguments)
            except MemoryError as error:
                yield key, error

    monkeypatch.setattr(survey, "fit_orbit", fit_orbit)
    monkeypatch.setattr(survey, "run_tasks", run_tasks)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    for name in ("a.csv", "sub/A.csv", "=b.csv"):
        shutil.copy(inputs / "clean_seppa.csv", name)
    shutil.copy(inputs / "nan_value.csv", "bad.csv")
    return masses


def run(tmp_path, *rows):
    (tmp_path / "systems.csv").write_text(HEADER + "".join(f"{row},0,40,0\n" for row in rows))
    status = main(["orbit", "survey", "systems.csv", "--out", "out", "--no-plots"])
    return status, pd.read_csv("out/summary.csv", keep_default_na=False)


def test_each_system_gets_its_status_and_cause(fitted, tmp_path):
    rows = ["a.csv,1", "sub/A.csv,3", "=b.csv,4", "bad.csv,1", "none.csv,1", "a.csv,heavy"]
    status, summary = run(tmp_path, *rows)
    assert summary.status.tolist() == ["converged", "not converged", "failed", *["bad input"] * 3]
    causes = ["", "budget", "MemoryError", "line 4", "No such file", "line 7, column 'mass'"]
    assert all(word in cause for word, cause in zip(causes, summary.cause, strict=True))
    assert status == 2 and summary.name[2] == "'=b" and summary.name.str.lower().is_unique
    assert [run(tmp_path, *rows[:count])[0] for count in (3, 2, 1)] == [3, 3, 0]


def test_only_what_is_missing_or_changed_is_fitted_again(fitted, tmp_path):
    _, first = run(tmp_path, "a.csv,1", "=b.csv,2")
    (tmp_path / "a.csv").write_text("# A note.\n" + (text := (tmp_path / "a.csv").read_text()))
    pd.testing.assert_frame_equal(run(tmp_path, "a.csv,1", "=b.csv,2")[1], first)
    assert fitted == [1, 2]
    run(tmp_path, "=b.csv,2.5", "a.csv,1")
    (tmp_path / "a.csv").write_text(text.replace("518.74", "518.75"))
    run(tmp_path, "=b.csv,2.5", "a.csv,1")
    (tmp_path / "out/=b/posterior.nc").write_text("cut short")
    run(tmp_path, "=b.csv,2.5", "a.csv,1")
    assert fitted == [1, 2, 2.5, 1, 2.5]


def test_other_results_are_left_alone(fitted, tmp_path, made_up_fit):
    run(tmp_path, "=b.csv,2")
    made_up_fit.save("out/a")
    assert "already exists" in run(tmp_path, "a.csv,1")[1].cause[0] and fitted == [2]
    for folder in ("sub", "out/a"):
        with pytest.raises(InputError, match="Choose a"):
            fit_survey("systems.csv", folder, overwrite=True)


def test_stated_units_of_mass_and_parallax_count():
    columns = {"file": ["a"], "parallax [arcsec]": [0.05], "parallax_err": [0.001], "mass_err": [0]}
    estimates = read_systems(columns | {"mass (M_Jup)": [1047.6]})[0].estimates()
    assert [*estimates["mass"], *estimates["parallax"]] == pytest.approx([1, 0, 50, 1], rel=1e-4)
    with pytest.raises(InputError, match="'kg' is no unit"):
        read_systems(columns | {"mass [kg]": [2e30]})[0].estimates()
