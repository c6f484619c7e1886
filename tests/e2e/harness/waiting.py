"""Waiting for a condition."""

import select
import time
from typing import IO, AnyStr, Callable, Optional, TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it can be generous to a loaded machine.
DEADLINE = 30.0


def wait_for(condition: Callable[[], Optional[T]], what: str = "", timeout: float = DEADLINE) -> T:
    """Returns the first true value of condition()."""
    end = time.monotonic() + timeout
    pause = 0.001
    while not (value := condition()):
        if time.monotonic() > end:
            raise AssertionError(f"waited {timeout:g} s for {what or condition}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def first_line(stream: IO[AnyStr]) -> AnyStr:
    """Fails, rather than hangs, if nothing comes."""
    assert select.select([stream], [], [], DEADLINE)[0], "nothing was written"
    return stream.readline()


def given_time(seconds: float, check: Callable[[], object]) -> None:
    """For a check that the product allows only so long: one that failed after longer is redone."""
    end = time.monotonic() + DEADLINE
    while True:
        began = time.monotonic()
        try:
            check()
            return
        except Exception:
            if not began + seconds <= time.monotonic() <= end:
                raise
