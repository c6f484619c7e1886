"""poolctl on a terminal."""

import contextlib
import os
import pty
import signal
import subprocess
from typing import Any, Callable, Iterator

from .poolctl import Poolctl, Word
from .waiting import DEADLINE


@contextlib.contextmanager
def on_terminal(poolctl: Poolctl, *words: Word,
                **options: Any) -> Iterator[tuple["subprocess.Popen[Any]", Callable[[], str]]]:
    """Gives the process, and a function that returns all that it has written so far."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    # A suite that was started with & ignores SIGINT, and a command on a terminal does not.
    client = poolctl.spawn(*words, **{"stdin": theirs, "stdout": theirs, **options}, stderr=theirs,
                           env={"TERM": "xterm"},
                           preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    written = bytearray()

    def text() -> str:
        with contextlib.suppress(BlockingIOError):
            written.extend(os.read(ours, 65536))
        return written.decode(errors="replace")

    try:
        yield client, text
    finally:
        client.kill()
        client.wait(DEADLINE)
        os.close(ours)
        os.close(theirs)
