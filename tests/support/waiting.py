"""Waiting for a condition."""

import time

# Generous, because it only costs time when a test fails.
TIMEOUT = 20.0


def eventually(check, what=None, *, timeout=TIMEOUT):
    """Poll until `check` returns something true, and return that. A failed assertion or look-up means "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.01
    while True:
        started = time.monotonic()
        try:
            if outcome := check():
                return outcome
        except (AssertionError, LookupError) as error:
            outcome = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what or 'a condition'}; last saw {outcome!r}")
        # A costly check, such as a long list, must leave CPU for the work that it waits for.
        time.sleep(max(pause, min(time.monotonic() - started, 0.5)))
        pause = min(pause * 1.5, 0.1)
