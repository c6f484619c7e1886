"""Jobs that run until the test lets them end."""

import os
import shlex
from pathlib import Path

from .waiting import wait_for


class Gate:
    """Submit `argv` or `command` as often as needed; each release() lets one such job end."""

    def __init__(self, path: Path) -> None:
        os.mkfifo(path)
        # Held open, so that a release neither blocks nor gets lost before the job has started.
        self._fifo = os.open(path, os.O_RDWR | os.O_CLOEXEC)
        self._path = path
        self._starts = path.with_suffix(".starts")
        self._starts.touch()
        # One byte a release: jobs that share the gate cannot then split a message between them.
        self.command = (
            f"exec 9<{shlex.quote(str(path))}; echo $$ >>{shlex.quote(str(self._starts))}; "
            f'read -r _ <&9; read -r code <{shlex.quote(str(path))}.code; exit "$code"'
        )
        self.argv = ["/bin/sh", "-c", self.command]

    def pids(self) -> list[int]:
        """The shell of every start so far."""
        return [int(line) for line in self._starts.read_text().split()]

    def wait_started(self, count: int = 1) -> int:
        """Returns the pid of the count-th start."""
        wait_for(lambda: len(self.pids()) >= count, f"start {count} at {self._path.name}")
        return self.pids()[count - 1]

    def release(self, code: int = 0, count: int = 1) -> None:
        """Lets count jobs end, now or when they get here, with the code of the latest release."""
        draft = self._path.with_suffix(".draft")
        draft.write_text(f"{code}\n")
        draft.rename(self._path.with_suffix(".code"))
        os.write(self._fifo, b"\n" * count)

    def close(self) -> None:
        os.close(self._fifo)
