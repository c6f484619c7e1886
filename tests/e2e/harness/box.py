"""A real systemd in private namespaces: see tests/testbed/systemd-box."""

import contextlib
import json
import os
import subprocess
from pathlib import Path
from typing import Iterator, Optional, Union

import psutil
import pytest

from .gate import Gate
from .rpc import Json
from .sandbox import ROOT, Sandbox
from .waiting import DEADLINE, wait_for

SCRIPT = ROOT / "tests/testbed/systemd-box"
AS_USER = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups",
           "env", "HOME=/home/u", "XDG_RUNTIME_DIR=/run/user/1000"]

Word = Union[str, int, Path]


class Box:
    """Acts as root with the system's manager, or as `u` with that user's."""

    def __init__(self, sandbox: Sandbox, user: bool = False) -> None:
        self.sandbox = sandbox
        self.folder = sandbox.folder
        self.user = user
        self.scope = "--user" if user else "--system"
        self.socket = ("/home/u/.local/state" if user else "/run") + "/poold/poold.sock"
        self.config = ("/home/u/.config" if user else "/etc") + "/poold/poold.yaml"

    def as_user(self) -> "Box":
        self("systemctl", "start", "user-manager")
        return Box(self.sandbox, user=True)

    def argv(self, *words: Word) -> list[str]:
        return [str(w) for w in (SCRIPT, "run", self.folder, *AS_USER * self.user, *words)]

    def __call__(self, *words: Word, code: Optional[int] = 0, stdin: str = "") -> str:
        """Returns stdout and stderr together."""
        done = subprocess.run(self.argv(*words), input=stdin, text=True, timeout=DEADLINE,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert code in (None, done.returncode), f"{words}: {done.returncode}\n{done.stdout}"
        return done.stdout

    def write(self, path: str, text: str) -> None:
        self("mkdir", "-p", Path(path).parent)
        self("tee", path, stdin=text)

    def systemctl(self, *words: Word, code: Optional[int] = 0) -> str:
        return self("systemctl", self.scope, *words, code=code)

    def show(self, name: str) -> str:
        """A property of the service."""
        return self.systemctl("show", "--value", "-p", name, "poold.service").strip()

    def wait_show(self, name: str, value: str) -> None:
        wait_for(lambda: self.show(name) == value, f"{name} to be {value}")

    def poolctl(self, *words: Word) -> Json:
        return json.loads(self("poolctl", "--json", *words))

    def running_job(self) -> tuple[int, Gate]:
        gate = self.sandbox.gate()
        for path in self.folder.glob("gate*"):
            path.chmod(0o666)
        job = int(self("poolctl", "submit", *gate.argv))
        gate.wait_started()
        return job, gate

    def finish(self, job: int, gate: Gate) -> None:
        """Checks that the job has run on, undisturbed, and gets its true result."""
        assert self.poolctl("show", job)["state"] == "running"
        gate.release(code=7)
        self("poolctl", "wait", "--exit-code", job, code=7)
        assert len(gate.pids()) == 1


def _shut_down(sandbox: Sandbox) -> None:
    """A command that timed out has become our child, and the box cannot end until it is reaped."""
    with subprocess.Popen([SCRIPT, "down", sandbox.folder]) as down:
        def ended() -> bool:
            for child in psutil.Process().children():
                if child.pid != down.pid:
                    os.waitpid(child.pid, os.WNOHANG)
            return down.poll() is not None

        wait_for(ended, "the box to end")
    assert down.returncode == 0


@contextlib.contextmanager
def booted(sandbox: Sandbox) -> Iterator[Box]:
    if os.geteuid() != 0:
        pytest.skip("a private systemd needs root")
    sandbox.folder.chmod(0o755)
    box = Box(sandbox)
    try:
        subprocess.run([SCRIPT, "up", sandbox.folder], check=True)
        yield box
    finally:
        try:  # pytest shows it if the test failed
            print(box("journalctl", "--no-pager", "-n", 60, code=None))
        finally:
            _shut_down(sandbox)
