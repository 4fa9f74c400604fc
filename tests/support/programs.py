"""Finds the system programs that tests start."""

import os
import socket

import pytest


def missing(what):
    """Skip for want of a program; CI installs them all, so there it is a failure."""
    if os.environ.get("DRIFTLINE_NO_SKIPS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
