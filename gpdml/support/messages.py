"""The lines through which the engine's processes report to the caller. They all inherit one pipe as their stderr."""

import json
import logging
import os
import sys

MARKER = "\x1egpdml:"  # It starts a message. All other text is the output of a library or of the user's code.
LOG = "log"
PROGRESS = "progress"
DONE = "done"
FORWARDING_VARIABLE = "GPDML_FORWARD_MESSAGES"  # Spawned workers inherit the environment, and no Python state.


class ForwardingHandler(logging.Handler):
    """Sends each log record to the caller, which logs it again."""

    def emit(self, record: logging.LogRecord) -> None:
        """Send the logger's name, the level and the message of `record`."""
        send(LOG, json.dumps([record.name, record.levelno, record.getMessage()]))


def is_forwarded() -> bool:
    """Return whether this process is the engine or one of its descendants."""
    return FORWARDING_VARIABLE in os.environ


def send(kind: str, payload: str = "") -> None:
    """Send one message, whose `payload` has no line break."""
    sys.stderr.write(f"{MARKER}{kind}:{payload}\n")
    sys.stderr.flush()


def parse_line(line: str) -> tuple[str, str, str]:
    """Return the plain text at the start of `line`, and the kind and the payload of its message, if it has one."""
    text, _, message = line.partition(MARKER)
    kind, _, payload = message.rstrip("\n").partition(":")
    return text, kind, payload
