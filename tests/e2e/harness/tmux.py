"""poolctl in tmux, which shows what a person would see."""

import re
import subprocess

from .daemon import Daemon
from .waiting import wait_for


class Tmux:
    """A shell that runs poolctl, and then says whether the terminal's modes are as they were."""

    def __init__(self, daemon: Daemon, words: str) -> None:
        self.daemon = daemon
        line = (f"echo before; modes=$(stty -g); ulimit -c 0; {daemon.ctl.program} {words}; "
                'code=$?; [ "$(stty -g)" = "$modes" ] && echo "restored $code"; exec cat')
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "/bin/sh", "-c", line)

    def tmux(self, *words: str) -> str:
        socket = self.daemon.folder / "tmux.sock"
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", socket, *words], check=True,
                              env=self.daemon.env, capture_output=True, text=True).stdout

    def expect(self, pattern: str) -> None:
        try:
            wait_for(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.M))
        except AssertionError:
            raise AssertionError(f"no {pattern} in\n{self.tmux('capture-pane', '-p')}") from None

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def value(self, text: str) -> str:
        return self.tmux("display-message", "-p", text).strip()

    def expect_restored(self, code: int, lines_between: int = 1) -> None:
        self.expect(rf"\Abefore\n(.*\n){{0,{lines_between}}}restored {code}$")
        flags = "alternate_on cursor_flag wrap_flag keypad_flag keypad_cursor_flag mouse_any_flag"
        assert self.value(" ".join(f"#{{{flag}}}" for flag in flags.split())) == "0 1 1 0 0 0"

    def close(self) -> None:
        self.tmux("kill-server")
