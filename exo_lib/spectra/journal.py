"""The folder of an exploration: one small file for each run, replaced whole when it finishes."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from exo_lib.errors import InputError
from exo_lib.output import MANIFEST, write_json

FORMAT_VERSION = 1


@dataclasses.dataclass
class Run:
    """One simulation: planned at first, then with a ``spectrum`` or the cause of its ``failure``.

    ``predicted`` is what the surrogate expected of it beforehand.
    """

    number: int
    parameters: dict[str, float]
    predicted: dict[str, float] | None = None
    spectrum: dict[str, float] | None = None
    failure: str | None = None


class Journal:
    """The runs of one exploration, kept in step with its folder."""

    def __init__(self, folder: Path, runs: list[Run]) -> None:
        self.folder, self.runs = folder, runs

    @property
    def finished(self) -> list[Run]:
        """The runs that gave a spectrum."""
        return [run for run in self.runs if run.spectrum is not None]

    @property
    def failed(self) -> list[Run]:
        """The runs that gave none."""
        return [run for run in self.runs if run.failure is not None]

    @property
    def waiting(self) -> list[Run]:
        """The runs that are planned, or were cut short."""
        return [run for run in self.runs if run.spectrum is None and run.failure is None]

    def plan(self, parameters: dict[str, float], predicted: dict[str, float] | None) -> None:
        """Add a run to be made."""
        self.runs.append(Run(self.runs[-1].number + 1 if self.runs else 1, parameters, predicted))
        self.save(self.runs[-1])

    def save(self, run: Run) -> None:
        """Put a run's present state on disk."""
        write_json(dataclasses.asdict(run), _path(self.folder, run))


@contextlib.contextmanager
def open_journal(folder: Path, problem: dict[str, Any]) -> Iterator[Journal]:
    """Start or resume the exploration of ``problem``, keeping other processes out of the folder."""
    import locket

    header = folder / "explore.json"
    if folder.exists() and not header.is_file():
        used = folder.is_file() or any(not p.name.startswith(MANIFEST) for p in folder.iterdir())
        if used:
            raise InputError(f"{folder} is not an exploration. Choose a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locket.lock_file(folder / f"{MANIFEST}-lock", timeout=0))
        except locket.LockError:
            raise InputError(f"Another loop is working in {folder}. Wait, or stop it.") from None
        runs = [_read(path, Run) for path in folder.glob("runs/*.json")]
        journal = Journal(folder, sorted(runs, key=lambda run: run.number))
        if header.is_file():
            _check_same(_read(header, dict), problem, journal)
        if not journal.finished:  # nothing to lose, and the simulator may have been mended
            while journal.runs:
                _path(folder, journal.runs.pop()).unlink()
            write_json({"format_version": FORMAT_VERSION, **problem}, header)
        yield journal


def _check_same(saved: dict[str, Any], problem: dict[str, Any], journal: Journal) -> None:
    if saved.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{journal.folder} was made by another version of exo-lib. Upgrade it.")
    for key, value in problem.items():
        if journal.finished and saved.get(key) != value:
            raise InputError(
                f"{journal.folder} holds runs made with {key} {saved.get(key)!r}, not {value!r}. "
                "Give the same to resume, or choose a new folder and pass its table.csv as --table."
            )


def _path(folder: Path, run: Run) -> Path:
    return folder / "runs" / f"{run.number:06}.json"


def _read(path: Path, kind: Any) -> Any:
    try:
        return kind(**json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore or remove it.") from error
