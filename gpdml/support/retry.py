"""Retrying of calls that fail while a server is unavailable."""

import logging
from collections.abc import Callable

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_delay, wait_fixed

from gpdml.support.errors import summarise_error

logger = logging.getLogger(__name__)

RETRY_INTERVAL_SECONDS = 1
MAX_SILENT_TIMEOUT_SECONDS = 5  # Retries with a timeout of at most this are not logged.
LOGGED_ATTEMPT_NUMBER = 2


def call_with_retry[T](
    function: Callable[[], T], is_transient: Callable[[BaseException], bool], timeout_seconds: float
) -> T:
    """Return the result of `function`, which is retried every `RETRY_INTERVAL_SECONDS` after a transient error.

    Args:
        function: The function to call.
        is_transient: Whether an exception is worth a retry. Any other is raised immediately.
        timeout_seconds: The time after which the last exception is raised.
    """

    def log_retry(state: RetryCallState) -> None:
        error = state.outcome and state.outcome.exception()
        if error and state.attempt_number == LOGGED_ATTEMPT_NUMBER and timeout_seconds > MAX_SILENT_TIMEOUT_SECONDS:
            logger.warning(f"\nWaiting up to {timeout_seconds:g} s for a server: {summarise_error(error)}")

    retrying = Retrying(
        retry=retry_if_exception(is_transient),
        stop=stop_after_delay(timeout_seconds),
        wait=wait_fixed(RETRY_INTERVAL_SECONDS),
        before_sleep=log_retry,
        reraise=True,
    )
    return retrying(function)
