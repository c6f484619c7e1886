"""A real Slurm cluster for one daemon."""

import subprocess
from pathlib import Path
from typing import ContextManager, Optional

import psutil

from . import processes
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
        keys = {"spool": str(self.spool), **(slurm or {})}
        return {"pools": {"default": {"backend": "slurm", "max_size": 8, "slurm": keys, **pool}}}

    def serve(self, slurm: Optional[Json] = None, env: Changes = None, **pool: Json) -> Daemon:
        """Starts the daemon, with its default pool on the cluster."""
        return self.daemon.start(self.config(slurm, **pool), env)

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
