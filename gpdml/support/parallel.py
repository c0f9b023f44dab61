"""Worker processes with one thread each, which report their progress and exit with their parent."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from functools import partial
from typing import Any

from gpdml.support.errors import FitError

POLL_SECONDS = 0.2
DEFAULT_GC_THRESHOLD = 700

inherited: dict[Hashable, Any] = {}  # Each worker starts with a copy of its parent's, whether forked or spawned.
_progress_counter: Any = None  # In a worker, the `multiprocessing.Value` that its parent's progress bar shows.
_tasks: Sequence[Callable[[], Any]] = ()
_is_worker = False


def is_worker() -> bool:
    """Return whether `run_tasks` started this process."""
    return _is_worker


def count_cores() -> int:
    """Return the number of cores that this process may use, within its affinity and a container's CPU quota."""
    from joblib import cpu_count  # It reads the cgroup quota, and is slow to import.

    return min(os.process_cpu_count() or 1, cpu_count())


def get_context() -> Any:
    """Return the context that starts workers. A fork shares the slow imports, but is safe only on Linux."""
    import multiprocessing  # Commands that start no worker import neither it nor the process pool.

    default_method = "fork" if sys.platform == "linux" else "spawn"
    return multiprocessing.get_context(os.environ.get("GPDML_START_METHOD") or default_method)


def advance_progress(amount: float = 1) -> None:
    """Add `amount` to the progress bar. A task calls this."""
    if _progress_counter is not None:
        with _progress_counter.get_lock():
            _progress_counter.value += amount


def set_progress(count: int) -> None:
    """Raise the progress bar to `count`. A task that knows the progress of all workers calls this."""
    if _progress_counter is not None:
        with _progress_counter.get_lock():
            _progress_counter.value = max(_progress_counter.value, count)


def run_tasks[T](
    tasks: Sequence[Callable[[], T]],
    jobs: int | None = None,
    *,
    total: int = 0,
    initial: int = 0,
    unit: str = "",
    on_started: Callable[[], object] = lambda: None,
) -> list[T]:
    """Run `tasks` in worker processes, and return their results in order. A worker runs its own tasks itself.

    Args:
        tasks: Functions without arguments. They must be picklable where workers are spawned.
        jobs: The number of workers, by default one for each core.
        total: The end of the progress bar, which the tasks move with `advance_progress`. With 0 there is no bar.
        initial: The start of the progress bar.
        unit: What the progress bar counts.
        on_started: This process calls it once the workers have started.

    Raises:
        FitError: If a worker is killed. A task's own exception is raised as it is, and stops all workers.
    """
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    if not tasks or _progress_counter is not None:
        on_started()
        return [task() for task in tasks]
    context = get_context()
    counter = context.Value("d", initial)
    worker_count = 1 if len(tasks) == 1 else min(jobs or count_cores(), len(tasks))
    pool = ProcessPoolExecutor(worker_count, context, _initialise_worker, (counter, tasks, inherited))
    try:
        futures = [pool.submit(_run_task, index) for index in range(len(tasks))]
        on_started()
        _wait_for_futures(futures, counter, total, initial, unit)
        pool.shutdown()  # A worker that exits by itself also releases its semaphores.
        return [future.result() for future in futures]
    except BrokenProcessPool:
        raise FitError("a worker was killed, perhaps because memory ran out; run the same command to resume") from None
    finally:
        pool.kill_workers()


def run_in_subprocess[T](task: Callable[[], T], on_started: Callable[[], object]) -> T:
    """Return the result of a `task` that starts workers itself, while this process calls `on_started`."""
    [result] = run_tasks([partial(_run_as_parent, task, gc.get_threshold())], on_started=on_started)
    return result


def _wait_for_futures(futures: Sequence[Future], counter: Any, total: int, initial: int, unit: str) -> None:
    from gpdml.support.progress import track_progress  # Commands that start no worker do not import tqdm.

    pending = set(futures)
    with track_progress(total, initial, unit) as set_count:
        while pending:
            finished, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            set_count(min(total, int(counter.get_obj().value)) if pending else total)


def _run_as_parent[T](task: Callable[[], T], gc_thresholds: tuple[int, int, int]) -> T:
    global _progress_counter
    _progress_counter = None
    gc.set_threshold(*gc_thresholds)
    return task()


def _run_task(index: int) -> Any:
    return _tasks[index]()


def _initialise_worker(counter: Any, tasks: Sequence[Callable[[], object]], parent_values: dict[Hashable, Any]) -> None:
    """Set up a worker. A forked one inherits `tasks`, so that their fits and data are not copied."""
    from threadpoolctl import threadpool_limits

    global _progress_counter, _tasks, _is_worker
    _progress_counter = counter
    _tasks = tasks
    _is_worker = True
    inherited.update(parent_values)
    threadpool_limits(1)
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"  # for libraries that are imported later
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    gc.freeze()  # The inherited objects then stay in shared pages.
    gc.set_threshold(DEFAULT_GC_THRESHOLD)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops the workers.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = get_context().parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
