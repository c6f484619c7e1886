"""All that one test owns: a folder, an environment, daemons, gates and processes."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from . import processes
from .daemon import Daemon
from .gate import Gate
from .waiting import wait_for

ROOT = Path(__file__).resolve().parents[3]
NOBODY = 65534

# Where each kind of build is. "default" is the one under test.
BUILDS = {
    "default": ROOT / os.environ.get("POOLD_BUILD", "build"),
    "release": ROOT / os.environ.get("POOLD_RELEASE_BUILD", "build"),
    "faults": ROOT / os.environ.get("POOLD_FAULTS_BUILD", "build/faults"),
}


class Sandbox:
    def __init__(self, build: str = "default") -> None:
        processes.adopt_orphans()
        self.build = BUILDS[build]
        # Not under $TMPDIR: a socket's path must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="poold-", dir="/tmp"))
        self.daemons: list[Daemon] = []
        self._gates: list[Gate] = []
        reports = f"log_path={self.folder}/sanitizer"
        # Every path is named, so that nothing can fall back on the machine's own daemon.
        self.env = {
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "XDG_CONFIG_HOME": str(self.folder / "xdg-config"),
            "XDG_STATE_HOME": str(self.folder / "xdg-state"),
            "POOLD_SOCKET": str(self.folder / "poold.sock"),
            "POOLD_STATE_DIR": str(self.folder / "state"),
            "POOLD_AUTOSTART": "0",
            "ASAN_OPTIONS": reports,
            "UBSAN_OPTIONS": f"{reports}:print_stacktrace=1",
        }

    def daemon(self) -> Daemon:
        """A daemon that has yet to be started. The first lives in the sandbox's own folder."""
        folder = self.folder / f"daemon{len(self.daemons)}" if self.daemons else self.folder
        folder.mkdir(exist_ok=True)
        self.daemons.append(Daemon(self.build, folder, self.env))
        return self.daemons[-1]

    def gate(self) -> Gate:
        self._gates.append(Gate(self.folder / f"gate{len(self._gates)}"))
        return self._gates[-1]

    def close(self) -> None:
        """Fails if a daemon crashed, a process is left, or a sanitizer reported."""
        with contextlib.ExitStack() as steps:  # runs them all, last first, whichever fails
            steps.callback(shutil.rmtree, self.folder)
            steps.callback(self._check_sanitizers)
            steps.callback(self._check_processes)
            for gate in self._gates:
                steps.callback(gate.close)
            for daemon in self.daemons:
                steps.callback(daemon.close)

    def _check_processes(self) -> None:
        with contextlib.suppress(AssertionError):
            wait_for(lambda: not processes.descendants(), timeout=10)
        left = processes.kill_descendants()
        processes.reap_children()
        assert not left, f"the test left processes behind: {left}"

    def _check_sanitizers(self) -> None:
        reports = [path.read_text(errors="replace") for path in self.folder.glob("sanitizer.*")]
        assert not reports, "\n".join(reports)
