"""Independent tasks on Dask: local processes by default, or a cluster's scheduler."""

import logging
import os
import signal
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Generator, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from importlib.machinery import ModuleSpec
from itertools import islice
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any, TypeVar

from exo_lib.environment import CPU_ONLY, ONE_THREAD, compile_cache
from exo_lib.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

_log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)

BACKLOG = 2000
"""The most tasks that a cluster's scheduler is given at once."""

# tqdm's own lock is a semaphore, which a stopped worker would leak with a warning.
_NO_SEMAPHORE = "import threading, tqdm; tqdm.tqdm.set_lock(threading.RLock())"


def run_tasks(
    function: Callable[..., Any],
    tasks: Mapping[K, tuple],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
) -> Generator[tuple[K, Any], None, None]:
    """Yield each key with ``function(*args)``, or the exception that it raised, as it finishes.

    A task whose worker dies is tried again, and comes back as an exception if it keeps killing
    workers. Closing the generator cancels the rest. ``client``, from :func:`open_client`, keeps
    one cluster over several calls.
    """
    if not tasks:
        return
    from distributed import as_completed

    size = min(default_workers() if workers is None else workers, len(tasks))
    with nullcontext(client) if client else open_client(size, scheduler, CPU_ONLY) as dask:
        # A local worker holds one task, so that a crash is blamed on no other.
        window = len(dask.cluster.workers) if _is_ours(dask) else BACKLOG
        waiting, running = iter(tasks), {}
        finished = as_completed(loop=dask.loop)

        def submit(count: int) -> None:
            for key in islice(waiting, count):
                call = partial(function, *tasks[key])
                future = dask.submit(call, key=f"exo_lib-{uuid.uuid4().hex}")
                running[future] = key
                finished.add(future)

        try:
            submit(window)
            for future in finished:
                outcome, key = _outcome(future, dask), running.pop(future)
                future.release()
                submit(1)
                yield key, outcome
        finally:
            if running and dask.status == "running":
                dask.cancel(list(running))


def default_workers() -> int:
    """One worker for each core that this process may use."""
    from dask.system import CPU_COUNT

    return CPU_COUNT


@contextmanager
def open_client(
    workers: int | None = None, scheduler: str | None = None, settings: dict[str, str] | None = None
) -> Iterator["Client"]:
    """Connect to a scheduler, or start single-threaded local workers and stop them afterwards.

    ``settings`` are defaults for more of the local workers' environment variables.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}. Give at least 1.")
    workers = workers or default_workers()
    with _connect(scheduler) if scheduler else _local(workers, settings or {}) as client:
        yield client


def _connect(address: str) -> "Client":
    from distributed import Client

    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Give the address that 'dask scheduler' printed."
        ) from None
    if not client.nthreads():
        _log.warning("The scheduler has no workers yet. Waiting for 'dask worker %s'.", address)
    return client


@contextmanager
def _local(workers: int, variables: dict[str, str]) -> Iterator["Client"]:
    import dask
    from distributed import Client, LocalCluster

    variables = ONE_THREAD | compile_cache() | variables
    settings = {
        "distributed.worker.multiprocessing-method": "spawn",
        "distributed.worker.daemon": False,
        "distributed.worker.profile.enabled": False,
        "distributed.scheduler.worker-ttl": None,
        "distributed.admin.tick.limit": "1d",
        "distributed.nanny.pre-spawn-environ": variables,
        "logging.distributed": "critical",
    }
    with ExitStack() as stack:
        stack.enter_context(_clean_spawning(variables))
        stack.enter_context(dask.config.set(settings))
        chatter = logging.getLogger("distributed")  # else it reaches a handler of the user's
        stack.callback(chatter.setLevel, chatter.level)
        chatter.setLevel(logging.CRITICAL)
        scratch = tempfile.TemporaryDirectory(prefix="exo-lib-", ignore_cleanup_errors=True)
        with _deferring_interrupts():
            cluster = LocalCluster(
                name=__name__,
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,
                local_directory=stack.enter_context(scratch),
                silence_logs=logging.CRITICAL,
                preload=[_NO_SEMAPHORE],
            )
            stack.callback(_stop_workers, stack.enter_context(cluster))
            client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client


@contextmanager
def _deferring_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back while workers start. They inherit that, and so never print a traceback."""
    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the block
    caught = []
    handler = signal.signal(signal.SIGINT, lambda *_: caught.append(True))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if caught:
        signal.raise_signal(signal.SIGINT)


def _stop_workers(cluster: Any) -> None:
    """Stop the workers, and any programs that they are running, without waiting for their tasks."""
    import psutil

    for nanny in list(cluster.workers.values()):
        programs: list[psutil.Process] = []
        with suppress(psutil.Error):
            programs = psutil.Process(nanny.pid).children(recursive=True) if nanny.pid else []
        with suppress(TimeoutError):
            cluster.sync(nanny.close, timeout=1)
        for program in programs:
            with suppress(psutil.Error):
                program.kill()


@contextmanager
def _clean_spawning(variables: dict[str, str]) -> Iterator[None]:
    """Keep workers from running the user's script again, and undo Dask's environment changes.

    A spawned process imports the parent's main module unless that is named ``__main__``. It need
    not: Dask sends the functions defined there by value.
    """
    main = sys.modules["__main__"]
    spec, environment = getattr(main, "__spec__", None), dict(os.environ)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
        for name in (*variables, "PYTHONHASHSEED", "DASK_SCHEDULER_ADDRESS"):
            os.environ.pop(name, None)
            if name in environment:
                os.environ[name] = environment[name]


def _is_ours(client: "Client") -> bool:
    return getattr(client.cluster, "name", None) == __name__


def _outcome(future: Any, client: "Client") -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return RuntimeError("its worker died each time that it was tried")
    except Exception as error:
        if future.status == "cancelled" or client.status != "running":
            raise ConnectionError("lost the Dask scheduler before every task was done") from error
        return error
