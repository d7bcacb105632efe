"""A user's simulator, run in a process of its own so that a crash or a hang costs one run."""

import contextlib
import json
import os
import pickle
import pkgutil
import re
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, NamedTuple

from exo_lib.errors import InputError

_OUTPUT_BYTES = 2**20  # only the end of what a simulator prints is read
_CAUSE_CHARACTERS = 500


class Simulator(NamedTuple):
    """A command that reads parameters as JSON and prints a spectrum. It can be sent to a worker.

    Attributes:
        name: What identifies it when a loop resumes.
        command: Its arguments. Empty for a Python function.
        function: The function, pickled for the journey to its process, or empty.
        wavelengths: Of the values, if they come without names.
        timeout: Seconds after which a run is stopped.
    """

    name: str
    command: tuple[str, ...]
    function: bytes
    wavelengths: tuple[float, ...]
    timeout: float

    def __call__(self, parameters: Mapping[str, float]) -> dict[str, float]:
        """Return the ``bin_`` and ``sd_`` values of one run, or raise RuntimeError with a cause."""
        command = [_fill(argument, parameters) for argument in self.command]
        request = json.dumps(parameters).encode() + b"\n"
        if self.function:
            command = [sys.executable, "-P", "-c", f"import {__name__} as s; s.serve()"]
            request += self.function
        return _parse(_execute(command, request, self.timeout), self.wavelengths)


def as_simulator(
    source: Callable[..., Any] | str | Sequence[str], wavelengths: Sequence[float], timeout: float
) -> Simulator:
    """Wrap a function, its name (``module:function`` or ``file.py:function``) or a command."""
    import cloudpickle

    if not timeout > 0:
        raise InputError(f"The timeout is {timeout:g}. Give a positive number of seconds.")
    if len(set(wavelengths)) < len(wavelengths) or min(wavelengths, default=1) <= 0:
        raise InputError("The wavelengths must be positive, and all different.")
    settings = tuple(map(float, wavelengths)), timeout
    if not (isinstance(source, str) or callable(source)):
        command = tuple(map(os.fspath, source))
        return Simulator(" ".join(command), command, b"", *settings)
    function = _find(source) if isinstance(source, str) else source
    name = source if isinstance(source, str) else getattr(source, "__name__", type(source).__name__)
    folders = [os.path.abspath(folder) for folder in sys.path]
    try:
        packed = pickle.dumps((folders, cloudpickle.dumps(function)))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"{name} cannot be sent to another process ({error}). Open files and other resources "
            "inside the function, or give it as a command."
        ) from error
    return Simulator(name, (), packed, *settings)


def serve() -> None:
    """In the simulation's process: call the function on standard input, and print its result."""
    parameters = json.loads(sys.stdin.buffer.readline())
    folders, function = pickle.load(sys.stdin.buffer)
    sys.path += folders
    # The function's own printing, even from compiled code at exit, must not follow the result.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        result = pickle.loads(function)(parameters)
        result = dict(result) if hasattr(result, "keys") else result
        json.dump(result, answer, default=lambda value: value.tolist())


def _find(name: str) -> Callable[..., Any]:
    where, _, attribute = name.rpartition(":")
    folder = os.path.abspath(os.path.dirname(where) if where.endswith(".py") else "")
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        if where.endswith(".py"):
            function = runpy.run_path(where)[attribute]
        else:
            function = pkgutil.resolve_name(name)
    except Exception as error:  # the user's module can raise anything
        raise InputError(
            f"Cannot load the simulator {name!r} ({type(error).__name__}: {error}). Give "
            "module:function or file.py:function."
        ) from error
    if not callable(function):
        raise InputError(f"{name!r} is not a function. Give module:function or file.py:function.")
    return function


def _fill(argument: str, parameters: Mapping[str, float]) -> str:
    return re.sub(r"\{([^{}]+)\}", lambda found: str(parameters.get(found[1], found[0])), argument)


def _execute(command: list[str], request: bytes, timeout: float) -> str:
    """Run a command without a shell. Files, unlike pipes, cannot fill up or be held open."""
    with contextlib.ExitStack() as stack:
        stdin, stdout, stderr = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        stdin.write(request)
        stdin.seek(0)
        process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr)
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise RuntimeError(f"stopped after the timeout of {timeout:g} s") from None
        finally:
            _stop(process)
        if status:
            last = (_tail(stderr) or _tail(stdout)).rpartition("\n")[2]
            raise RuntimeError(f"exit status {status}: {last[-_CAUSE_CHARACTERS:]}")
        return _tail(stdout)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End the process, if it still runs, and every process that it started."""
    import psutil

    if process.poll() is None:
        family = psutil.Process(process.pid)
        for member in [family, *family.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def _tail(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _OUTPUT_BYTES, 0))
    return file.read().decode(errors="replace").strip()


def _parse(output: str, wavelengths: tuple[float, ...]) -> dict[str, float]:
    try:
        if wavelengths:
            values = re.findall(r"[^\s,\[\]]+", output.rpartition("\n")[2])
            named = dict(zip((f"bin_{w}" for w in wavelengths), values, strict=True))
        else:
            named = json.loads(output[output.rindex("{") :])
        return {k: float(v) for k, v in named.items() if k.lower().startswith(("bin_", "sd_"))}
    except (ValueError, TypeError):
        wanted = (
            f"{len(wavelengths)} numbers on the last line"
            if wavelengths
            else 'named values, as {"bin_0.55": 0.3}, or bare numbers with --wavelengths'
        )
        raise RuntimeError(f"gave {output[-100:]!r} in place of {wanted}") from None
