"""Each notebook is a percent-format script, the source, and an .ipynb that says the same."""

from pathlib import Path

import jupytext
import pytest

FOLDER = Path(__file__).parent.parent / "notebooks"
STEMS = sorted({p.with_suffix("") for p in FOLDER.glob("*/*") if p.suffix in (".py", ".ipynb")})


def cells(notebook):
    kept = ("tags", "mystnb")
    return [
        (cell.cell_type, cell.source.strip(), [cell.metadata.get(key) for key in kept])
        for cell in notebook.cells
    ]


@pytest.mark.parametrize("stem", STEMS, ids=lambda stem: f"{stem.parent.name}/{stem.name}")
def test_pair_agrees_and_holds_no_output(stem):
    script, notebook = (jupytext.read(stem.with_suffix(end)) for end in (".py", ".ipynb"))
    assert cells(notebook) == cells(script), f"run: jupytext --to ipynb --update {stem}.py"
    assert not any(cell.get("outputs") for cell in notebook.cells)
    assert notebook.metadata.kernelspec.name == "python3"
