"""Replaces `gpdml` in a shell or under DVC, and forwards the command to the server in tests/forked.py."""

import json
import os
import socket
import sys

with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(os.environ["GPDML_TEST_SOCKET"])
    connection.sendall(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd()]).encode() + b"\n")  # noqa: PTH109
    exit_code, stdout, stderr = json.load(connection.makefile())
sys.stdout.write(stdout)
sys.stderr.write(stderr)
sys.exit(exit_code)
