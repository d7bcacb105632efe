import json
from pathlib import Path

import numpy as np
import pytest

from exo_lib.errors import InputError
from exo_lib.output import check_files, check_free, new_file, new_folder, write_json


def write(path, overwrite=False, **files):
    with new_folder(path, overwrite) as staging:
        for name, text in files.items():
            (staging / name).write_text(text)


def contents(folder):
    return {p.name: p.read_text() for p in folder.iterdir() if p.name != ".exo-lib"}


def test_results_are_replaced_only_when_asked_and_others_files_never(tmp_path):
    write(tmp_path, a="1", stale="1")
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        write(tmp_path, a="2")
    with pytest.raises(InputError, match="notes is not one of"):
        write(tmp_path, True, a="2", notes="ours")
    assert contents(tmp_path) == {"a": "1", "stale": "1", "notes": "mine"}
    write(tmp_path, True, a="2")
    assert contents(tmp_path) == {"a": "2", "notes": "mine"}


def test_someone_elses_folder_or_file_is_refused(tmp_path):
    (tmp_path / "thesis").write_text("mine")
    for path, message in [("", "not exo-lib's"), ("thesis", "not a folder"), ("thesis/a", "write")]:
        with pytest.raises(InputError, match=message):
            check_free(tmp_path / path, True, folder=True)


@pytest.mark.parametrize("new", [new_folder, new_file])
def test_an_interrupted_write_leaves_nothing(tmp_path, new):
    with pytest.raises(KeyboardInterrupt), new(tmp_path / "out") as path:
        (path / "a" if path.is_dir() else path).write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failing_move", range(6))
def test_an_interrupted_overwrite_restores_the_earlier_result(tmp_path, monkeypatch, failing_move):
    write(tmp_path, a="1", b="1")
    rename, calls = Path.rename, iter(range(99))

    def interrupted(source, destination):
        if next(calls) == failing_move:
            raise KeyboardInterrupt
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, True, a="2", c="2")
    assert contents(tmp_path) == {"a": "1", "b": "1"}


def test_json_is_strict(tmp_path):
    write_json({"a": np.array([1.0, np.nan]), "b": np.bool_(True)}, tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == {"a": [1.0, None], "b": True}


def test_a_single_file_replaces_no_input_and_no_part_of_a_result(tmp_path):
    write(tmp_path, a="1")
    mine, loop = tmp_path / "mine", tmp_path / "loop"
    mine.write_text("mine")
    loop.symlink_to(loop)
    check_files([mine, None], True)
    for outputs, inputs, message in [
        ([mine], [tmp_path / "x/../mine"], "named twice"),
        ([mine, mine], [], "named twice"),
        ([tmp_path / "a"], [], "part of the result"),
        ([loop], [], "back to itself"),
    ]:
        with pytest.raises(InputError, match=message):
            check_files(outputs, True, inputs)
