"""Waiting for a condition, and giving up on a test."""

import os
import time

import pytest


def wait_until(condition, what="the condition", timeout=60, interval=0.05):
    """Returns the first true value of condition(), or fails the test."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


def unavailable(reason):
    """Skips a test whose tool is not installed. CI has every tool, so there it fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
