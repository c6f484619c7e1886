"""A real Slurm cluster for one daemon."""

import subprocess
from pathlib import Path
from typing import ContextManager, Optional

import psutil

from . import processes
from .crashing import lines
from .daemon import Daemon
from .poolctl import Changes
from .rpc import Json
from .sandbox import ROOT
from .waiting import wait_for

SCRIPT = str(ROOT / "tests/testbed/slurm-cluster")


class Cluster:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.folder = daemon.folder / "slurm"
        self.spool = daemon.folder / "spool"
        daemon.folder.chmod(0o755)
        self.spool.mkdir()
        self.spool.chmod(0o1777)
        daemon.argv[:0] = [SCRIPT, "run", str(self.folder)]

    def up(self, *settings: str) -> None:
        """The settings are lines of slurm.conf."""
        subprocess.run([SCRIPT, "up", self.folder], check=True,
                       env={"PATH": "/usr/bin:/bin", "SLURM_EXTRA": "\n".join(settings)})

    def control(self, action: str, *words: str) -> str:
        return subprocess.run([SCRIPT, action, str(self.folder), *words], check=True, text=True,
                              stdout=subprocess.PIPE, env={"PATH": "/usr/bin:/bin"}).stdout

    def run(self, *words: str) -> str:
        return self.control("run", *words)

    def frozen(self) -> ContextManager[None]:
        """The controller takes connections, and answers only afterwards."""
        controller = psutil.Process(int((self.folder / "controller.pid").read_text()))
        assert controller.name() == "slurmctld"
        return processes.frozen(controller.pid)

    def config(self, slurm: Optional[Json] = None, **pool: Json) -> Json:
        keys = {"spool": str(self.spool), "poll": "2s", **(slurm or {})}
        return {"pools": {"default": {"backend": "slurm", "max_size": 8, "slurm": keys, **pool}}}

    def serve(self, slurm: Optional[Json] = None, env: Changes = None, **pool: Json) -> Daemon:
        """Starts the daemon, with its default pool on the cluster."""
        path = f"{self.daemon.folder}/bin:/usr/sbin:/usr/bin:/bin"
        return self.daemon.start(self.config(slurm, **pool), {"PATH": path, **(env or {})})

    def stand_in(self, command: str, script: str) -> None:
        """Runs the script in place of the daemon's command, which it can call as `real`."""
        path = self.daemon.folder / "bin" / command
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'#!/bin/sh\nreal() {{ /usr/bin/{command} "$@"; }}\n'
                        f'echo "$*" >>"$0.calls"\n{script}\n')
        path.chmod(0o755)

    def calls(self, command: str) -> list[str]:
        """The arguments of each call of a stand-in."""
        return lines(self.daemon.folder / f"bin/{command}.calls")

    def workers(self) -> list[psutil.Process]:
        """Those on this cluster's nodes."""
        return [each for each in psutil.process_iter(["name", "cmdline"])
                if each.info["name"] == "poold-worker"
                and any(word.startswith(f"{self.spool}/") for word in each.info["cmdline"] or [])]

    def jobs(self, states: str = "all", columns: str = "%A") -> list[str]:
        return self.run("squeue", "-h", "-t", states, "-o", columns).splitlines()

    def wait_reason(self, job: int, text: str) -> Json:
        wait_for(lambda: text in (self.daemon.job(job)["reason"] or ""), f"the reason {text}")
        return self.daemon.job(job)

    def traces(self) -> list[Path]:
        return [*self.spool.iterdir(), *self.daemon.state.glob("slurm/*")]

    def wait_clean(self) -> None:
        wait_for(lambda: not self.traces(), "the spool to be emptied")

    def close(self) -> None:
        try:
            self.daemon.close()
        finally:
            self.control("down")
