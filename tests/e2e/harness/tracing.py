"""A daemon's system calls, as strace shows them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from .crashing import lines, one_worker
from .daemon import Daemon
from .rpc import Json
from .waiting import wait_for

LINE = re.compile(r"(\d+) +([\d.]+) (?:<\.\.\. (\w+) resumed>|(\w+)\()(.*)")
FLUSHES = ("fdatasync", "fsync")
# More than any one write: how much a commit or a reply carries depends on timing.
LONGEST_TEXT = 1 << 20
NO_LEAK_CHECK = ":detect_leaks=0"  # which cannot work under a tracer


def slow_flushes(trace: Path, calls: str, delay_us: int) -> list[str]:
    """The words that go before the daemon's."""
    flushes = ",".join(FLUSHES)
    return ["strace", "-D", "-f", "-b", "execve", "-y", "-ttt", "-o", str(trace),
            "-s", str(LONGEST_TEXT), "-e", f"trace={flushes},{calls}".rstrip(","),
            "-e", f"inject={flushes}:delay_enter={delay_us}"]


@dataclass(frozen=True)
class Call:
    thread: int
    time: float
    name: str
    text: str
    began: int  # line numbers of the trace, which is in order of events
    ended: int

    @property
    def file(self) -> str:
        """The last part of the path of its descriptor."""
        match = re.match(r"\d+<[^>]*?([^/>]*)>", self.text)
        return match[1] if match else ""

    @property
    def is_flush(self) -> bool:
        return self.name in FLUSHES and re.search(r"\) += 0", self.text[-40:]) is not None

    @property
    def acknowledged(self) -> list[int]:
        """The jobs whose submits it answers."""
        return [int(job) for job in re.findall(r'result\\":{\\"id\\":(\d+),\\"outcome', self.text)]


class Trace:
    """Starts the daemon. Its flushes are slowed, so that commits land while one is under way."""

    def __init__(self, daemon: Daemon, sync: str, calls: str, delay_us: int = 5000,
                 **settings: Json) -> None:
        self.path = daemon.folder / "trace"
        plain = daemon.argv
        daemon.argv = [*slow_flushes(self.path, calls, delay_us), *plain]
        daemon.start(one_worker(sync=sync, **settings),
                     env={"ASAN_OPTIONS": daemon.env["ASAN_OPTIONS"] + NO_LEAK_CHECK})
        daemon.argv = plain
        self.daemon = daemon
        self.loop = daemon.pid

    def calls(self) -> list[Call]:
        unfinished: dict[int, Call] = {}
        calls = []
        for number, line in enumerate(lines(self.path)):
            if not (match := LINE.match(line)):
                continue
            call = Call(int(match[1]), float(match[2]), match[4], match[5], number, number)
            if line.endswith("<unfinished ...>"):
                unfinished[call.thread] = call
            elif match[3]:
                first = unfinished.pop(call.thread)
                calls.append(replace(first, text=first.text + call.text, ended=number))
            else:
                calls.append(call)
        return sorted(calls, key=lambda call: call.began)

    def finish(self) -> list[Call]:
        """Stops the daemon, and returns all its calls."""
        self.daemon.call("job.cancel", all=True)
        self.daemon.stop()
        wait_for(lambda: any(line.startswith(f"{self.loop} ") and "+++ exited" in line
                             for line in lines(self.path)), "the end of the trace")
        return self.calls()
