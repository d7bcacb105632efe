import json

import arviz
import numpy as np
import pytest

from exo_lib import InputError
from exo_lib.inference.result import Result, new_summary


@pytest.fixture
def saved(tmp_path):
    rng = np.random.default_rng(0)
    draws = {"a": rng.normal(size=(4, 9)), "b": rng.normal(size=(4, 9, 2))}
    labels = {"b": ("instrument",)}, {"instrument": ["Né", "B"]}, {"a": "au"}
    result = Result(draws, rng.normal(size=(4, 9)), new_summary(converged=False), *labels)
    result.write(tmp_path)
    return result


def test_a_result_opens_whole_here_and_in_arviz(saved, tmp_path):
    loaded = Result.load(tmp_path)
    assert loaded.posterior.identical(saved.posterior) and loaded.summary == saved.summary
    np.testing.assert_array_equal(loaded.log_likelihood, saved.log_likelihood)
    theirs = arviz.from_netcdf(tmp_path / "posterior.nc").posterior
    np.testing.assert_array_equal(theirs["b"].sel(instrument="Né"), saved.draws["b"][..., 0])
    assert theirs.attrs["status"] == "not converged"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("summary.json", json.dumps({"format_version": 99}), "newer"),
        ("summary.json", "[", "damaged"),
        ("summary.json", json.dumps({"format_version": 1, "converged": "yes"}), "verdict"),
        ("posterior.nc", "", "damaged"),
    ],
)
def test_damaged_and_newer_results_are_refused(saved, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        Result.load(tmp_path)


def test_one_damaged_draw_is_noticed(saved, tmp_path):
    path = tmp_path / "posterior.nc"
    path.write_bytes(path.read_bytes().replace(saved.draws["a"][2, 3].tobytes(), bytes(8)))
    with pytest.raises(InputError, match="damaged"):
        Result.load(tmp_path)
