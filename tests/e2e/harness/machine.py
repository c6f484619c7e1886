"""Many users for one root daemon, which gets a user database of its own in a mount namespace."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, Mapping

import pytest

from .daemon import Daemon
from .poolctl import Poolctl, Word
from .rpc import Client

UIDS = {"first": 61001, "second": 61002, "outsider": 61003, "builder": 61004}
TEAM = 61100
GROUPS = f"root:x:0:\nteam:x:{TEAM}:first,second\n"
PRIVATE_DATABASE = 'mount --bind "$0/passwd" /etc/passwd; mount --bind "$0/group" /etc/group'
POOLS = {
    "shared": {"core_size": 2, "allow": ["@team"]},
    "solo": {"core_size": 1, "allow": ["first"]},
    "service": {"allow": ["@team"], "worker": {"user": "builder", "env": {"SECRET": "pool's"}}},
}


class Machine:
    def __init__(self, daemon: Daemon) -> None:
        if os.geteuid() != 0:
            pytest.skip("only root can act as another user")
        self.daemon = daemon
        self.folder = daemon.folder
        self.folder.chmod(0o755)
        for name, uid in UIDS.items():
            self.home(name).mkdir(0o700)
            os.chown(self.home(name), uid, uid)
        self.write_users(UIDS)
        (self.folder / "group").write_text(GROUPS)
        self.program = Path(shutil.copy(daemon.build / "poolctl", self.folder))
        daemon.argv[:0] = ["unshare", "--mount", "sh", "-ec", f'{PRIVATE_DATABASE}; exec "$@"',
                           str(self.folder)]

    def home(self, name: str) -> Path:
        return self.folder / name

    def write_users(self, uids: Mapping[str, int]) -> None:
        lines = [f"{name}:x:{uid}:{uid}::{self.home(name)}:/bin/sh\n" for name, uid in uids.items()]
        (self.folder / "passwd").write_text("root:x:0:0::/root:/bin/sh\n" + "".join(lines))

    def connect(self, name: str) -> Client:
        os.seteuid(UIDS[name])
        try:
            return self.daemon.connect()
        finally:
            os.seteuid(0)

    def ctl(self, name: str, *words: Word, **options: Any) -> "subprocess.CompletedProcess[Any]":
        run = Poolctl(self.program, self.daemon.env, self.home(name))
        return run(*words, user=UIDS[name], group=UIDS[name], extra_groups=[], **options)

    def submit(self, name: str, *words: Word, **options: Any) -> int:
        return int(self.ctl(name, "submit", *words, **options).stdout)
