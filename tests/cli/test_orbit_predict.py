from dataclasses import replace

import pandas as pd

from exo_lib.cli.main import main


def run(*words):
    return main(["orbit", *map(str, words)])


def test_predict_rank_and_export(made_up_fit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    made_up_fit.save("fit")
    predict = ["predict", "fit", "--date", "2030-01-01", "14 Mar 2031", "--out", "a.csv"]
    assert run(*predict, "--map", "a.png") == 0
    assert f"{pd.read_csv('a.csv').sep[0]:.1f}" in capsys.readouterr().out
    assert run(*predict) == 2 and "--overwrite" in capsys.readouterr().err
    assert run("export", "fit", "--out", "a.hdf5") == 0
    assert run("predict", "a.hdf5", "--rank", 2030, 2031) == 2
    assert run("predict", "a.hdf5", "--date", 2030, "--out", "a.hdf5", "--overwrite") == 2
    assert run("export", "fit", "--out", "fit/posterior.nc", "--overwrite") == 2
    assert (
        run("predict", "a.hdf5", "--rank", 2030, 2031, "--precision", 1, "--figure", "b.pdf") == 0
    )
    assert run("predict", "a.csv", "--date", 2030) == 2 and "orbitize!" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {
        "fit",
        "a.csv",
        "a.png",
        "a.hdf5",
        "b.pdf",
    }


def test_an_unconverged_fit_shows_in_the_status(made_up_fit, tmp_path, capsys):
    result = replace(made_up_fit.result, summary=made_up_fit.summary | {"converged": False})
    replace(made_up_fit, result=result).save(tmp_path / "fit")
    assert run("export", tmp_path / "fit", "--out", tmp_path / "a.hdf5") == 3
    assert run("predict", tmp_path / "a.hdf5", "--date", 2030) == 3
    assert "not converged" in capsys.readouterr().out


def test_background(data, tmp_path, capsys):
    star = ["--position", 199.19, 9.43, "--proper-motion", -335.5, 191, "--parallax", 56.9, 0.1]
    assert run("background", data / "orbits/GJ504.csv", *star, "--figure", tmp_path / "a.png") == 0
    assert "Object 1: companion" in capsys.readouterr().out and (tmp_path / "a.png").exists()
