"""Results are written whole or not at all, and replace earlier ones only when asked."""

import json
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from exo_lib.errors import InputError

MANIFEST = ".exo-lib"
"""Lists the files that we wrote in a folder: the only ones that ``overwrite`` removes."""

PathLike = str | os.PathLike[str]


def check_free(path: PathLike, overwrite: bool = False, *, folder: bool | None = None) -> None:
    """Refuse, before any work is done, a place where results could not be written.

    ``folder`` says whether they will be a folder or a file, where that is known.
    """
    path = Path(path)
    if path.exists() and folder is not None and path.is_dir() != folder:
        wanted = "folder" if folder else "file"
        raise InputError(f"{path} exists and is not a {wanted}. Choose another name.")
    if path.is_dir():
        used = any(not entry.name.startswith(MANIFEST) for entry in path.iterdir())
        if used and not (path / MANIFEST).is_file():
            raise InputError(
                f"{path} holds files that are not exo-lib's results. Choose a new or empty folder."
            )
    else:
        used = path.exists()
        if used and not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Choose another name.")
    if used and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or pass --overwrite.")
    full = _resolve(path)
    nearest = path if path.is_dir() else next(p for p in full.parents if p.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(f"{path}: cannot write in {nearest}. Choose a folder that you can.")


def check_files(
    outputs: Iterable[Path | None], overwrite: bool, inputs: Iterable[Path | None] = ()
) -> None:
    """As :func:`check_free`, for single files. None may be an input or another output.

    Nor may it be part of a saved result, unless it is a figure.
    """
    taken = {_resolve(path) for path in inputs if path}
    for path in filter(None, outputs):
        full = _resolve(path)
        if full in taken:
            raise InputError(f"{path} is named twice. Inputs and outputs must be different files.")
        if full.exists() and full.name in _listed(full.parent) and full.suffix != ".png":
            raise InputError(f"{path} is part of the result in its folder. Choose another name.")
        check_free(path, overwrite, folder=False)
        taken.add(full)


@contextmanager
def new_file(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which becomes ``path`` if the block ends well."""
    check_free(path, overwrite, folder=False)
    target = Path(path).resolve()
    with _scratch(target.parent) as scratch:
        yield scratch / target.name
        check_free(path, overwrite, folder=False)
        (scratch / target.name).replace(target)


@contextmanager
def new_folder(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder, whose files appear at ``path`` if the block ends well.

    ``overwrite`` replaces the earlier results there, and keeps files that anyone else added.
    """
    check_free(path, overwrite, folder=True)
    target = Path(path).resolve()
    with _scratch(target if target.is_dir() else target.parent) as scratch:
        staging = scratch / "new"
        staging.mkdir()
        yield staging
        names = [name for name in _files(staging) if name != MANIFEST]
        write_json(names, staging / MANIFEST)
        check_free(path, overwrite, folder=True)
        if target.is_dir():
            _swap(staging, target, scratch / "old", names)
        else:
            staging.rename(target)


def write_json(content: Any, path: PathLike) -> None:
    """Write strict JSON whole or not at all: arrays become lists, and NaN and infinities null."""
    with new_file(path, overwrite=True) as temporary:
        temporary.write_text(json.dumps(_plain(content), indent=2) + "\n", encoding="utf-8")


def _resolve(path: Path) -> Path:
    full = Path(os.path.realpath(path))
    if full.is_symlink():
        raise InputError(f"{path} is a link that leads back to itself. Give another path.")
    return full


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"{MANIFEST}-", dir=parent) as name:
        yield Path(name)


def _files(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if not p.is_dir())


def _swap(staging: Path, target: Path, aside: Path, names: list[str]) -> None:
    """Move every earlier result out, then the new ones in; undo it all if a move fails."""
    present = set(_files(target))
    earlier = present & _listed(target)
    for name in sorted(present.intersection(names) - earlier):
        raise InputError(f"{target / name} is not one of exo-lib's results. Move it away first.")
    moves = [(target / name, aside / name) for name in sorted(earlier, reverse=True)]
    moves += [(target / MANIFEST, aside / MANIFEST)] if MANIFEST in present else []
    moves += [(staging / name, target / name) for name in (MANIFEST, *names)]
    done = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            done.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(done):
            if not source.exists():
                destination.rename(source)
        raise


def _listed(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return set()
