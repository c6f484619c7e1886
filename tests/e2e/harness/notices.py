"""Receiving notices."""

import email
import email.policy
from pathlib import Path
from typing import Any

from .daemon import Daemon
from .manual import write_script
from .waiting import wait_for


def wait_told(daemon: Daemon) -> None:
    """A notice is owed from the commit that ends its job, so after this none is still to come."""
    wait_for(lambda: not daemon.call("daemon.info")["notices_owed"], "the notices to be sent")


class Inbox:
    """`line` is for `notify`. With `path` as PATH, mail arrives here too."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "inbox"
        self.folder.mkdir()
        self.folder.chmod(0o777)
        self.path = f"{folder}:/usr/bin:/bin"
        name = f"n={self.folder}/$(date +%s%N).$$"
        self.line = (f'{name}; cat >"$n.input"; {{ env -0; printf "UID=%s" "$(id -u)"; }} >"$n.x"; '
                     'mv "$n.x" "$n.env"')
        write_script(folder / "sendmail",
                     f'{name}; {{ echo "Arguments: $*"; cat; }} >"$n.x"; mv "$n.x" "$n.mail"')

    def notices(self) -> list[dict[str, Any]]:
        """Oldest first: the variables of each, and its stdin as "input"."""
        found = []
        for path in sorted(self.folder.glob("*.env")):
            words = path.read_text(errors="replace").split("\0")
            notice: dict[str, Any] = dict(word.split("=", 1) for word in words)
            found.append({**notice, "input": path.with_suffix(".input").read_bytes()})
        return found

    def each(self, variable: str) -> list[str]:
        return [notice[variable] for notice in self.notices()]

    def raw_mails(self) -> list[bytes]:
        return [path.read_bytes() for path in sorted(self.folder.glob("*.mail"))]

    def mails(self) -> list[Any]:
        return [email.message_from_bytes(raw, policy=email.policy.default)
                for raw in self.raw_mails()]
