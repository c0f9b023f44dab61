"""A process that is dedicated to gpdml, as the command line's is, and whose global state gpdml may therefore change."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_is_dedicated = False


def is_dedicated() -> bool:
    """Return whether the caller is inside `dedicate_process`."""
    return _is_dedicated


@contextmanager
def dedicate_process() -> Iterator[None]:
    """Tune this process for gpdml, and let studies and fits run in it instead of in the engine."""
    global _is_dedicated
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A batch system's SIGTERM then acts as Ctrl-C does.
    gc.set_threshold(1_000_000)  # Collecting among the objects that imports create would slow a short command.
    bytes(32_000_000)  # Once it has freed so large a block, glibc reuses smaller ones and does not map each anew.
    # pandas imports pyarrow, whose allocator would start a thread. Forking a process that has threads is unsafe.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
    # The fonts in a PDF file get this date in place of today's, so that an unchanged report has unchanged bytes.
    os.environ.setdefault("SOURCE_DATE_EPOCH", "1000000000")
    _is_dedicated = True
    try:
        yield
    finally:
        _is_dedicated = False
