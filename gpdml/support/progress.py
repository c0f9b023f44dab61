"""Progress bars. In the engine, progress is sent to the caller's process, which draws the bar."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from gpdml.support import messages

TERMINAL_INTERVAL_SECONDS = 0.2
LOG_FILE_INTERVAL_SECONDS = 10


class ProgressBar(tqdm):
    """A bar on stderr with no monitor thread and no semaphore, which would be unsafe in a process that forks."""

    monitor_interval = 0

    def __init__(self, total: int, initial: int, unit: str) -> None:
        is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        interval = TERMINAL_INTERVAL_SECONDS if is_interactive else LOG_FILE_INTERVAL_SECONDS
        super().__init__(total=total, initial=initial, unit=unit, mininterval=interval, smoothing=0)

    def set_count(self, count: int) -> None:
        """Move the bar to `count`."""
        self.update(count - self.n)


ProgressBar.set_lock(threading.RLock())


@contextmanager
def track_progress(total: int, initial: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of `unit`s that are done. With a `total` of 0, nothing is shown."""
    if not total:
        yield lambda count: None
    elif messages.is_forwarded():
        yield lambda count: messages.send(messages.PROGRESS, json.dumps([total, initial, unit, count]))
    else:
        with ProgressBar(total, initial, unit) as bar:
            yield bar.set_count
