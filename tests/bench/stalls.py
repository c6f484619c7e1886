"""How long another client waits while the daemon works on very large jobs."""

import contextlib
import json
import random
import socket
import threading
import time
from typing import Any, Iterator

from . import servers
from .graphs import JOB, submit_all
from .rounds import Options, Trial
from .scale import connect, fresh_daemon, report

JOBS = 300
DEPENDENCIES = 100_000
MEGABYTE = {"argv": ["/bin/true"] + ["x" * 100_000] * 10}


class Watched:
    """A daemon whose pool is paused, so that only the requests cause work."""

    def __init__(self, trial: Trial, link: socket.socket) -> None:
        self.trial = trial
        self.link = link
        self.call("pool.pause", pool="default")

    def call(self, method: str, /, **params: Any) -> Any:
        return servers.call(self.link, method, **params)

    def settle(self) -> None:
        """A prune, even of nothing, waits for the work that dependencies have left."""
        self.call("job.prune", name="no job has this name")

    @contextlib.contextmanager
    def watch(self, what: str) -> Iterator[None]:
        """Meanwhile another client asks for the pools a thousand times a second."""
        waits: list[float] = []
        done = threading.Event()

        def ask() -> None:
            with connect(self.trial) as other:
                while not waits or not done.wait(0.001):
                    asked = time.perf_counter()
                    servers.call(other, "pool.list")
                    waits.append(time.perf_counter() - asked)

        self.settle()
        asker = threading.Thread(target=ask)
        asker.start()
        start = time.perf_counter()
        try:
            yield
            self.settle()
        finally:
            done.set()
            asker.join()
        report(f"{what}, in {time.perf_counter() - start:.1f} s", max(waits) * 1000, "ms",
               "<=", 100)

    def measure(self, what: str, method: str, /, **params: Any) -> Any:
        """JSON is written and read outside the watch, since that would hold up its thread."""
        request = servers.request(0, method, **params)
        with self.watch(what), self.link.makefile("rb") as lines:
            self.link.sendall(request)
            line = lines.readline()
        reply = json.loads(line)
        if "error" in reply:
            raise RuntimeError(f"{what}: {reply['error']['message']}")
        return reply["result"]

    def change(self, what: str, method: str, first: int, last: int) -> None:
        count = self.measure(what, method, ids=[[first, last]])["count"]
        if count != last - first + 1:
            raise RuntimeError(f"{what} changed {count} of {last - first + 1} jobs")


def large_arguments(daemon: Watched) -> None:
    print(f"\n{JOBS} jobs with 1 MB of arguments each: another client's longest wait, one run")
    daemon.call("job.submit", **JOB)
    with daemon.watch("submit"):
        submit_all(daemon.link, [{}] * JOBS, **MEGABYTE, after=[1])
    daemon.measure("submit one after them", "job.submit", **JOB, after=[f"2-{JOBS + 1}"])
    daemon.measure("list", "job.list")
    daemon.measure("timeline", "job.timeline")
    daemon.change("skip", "job.cancel", 1, 1)
    daemon.change("revive", "job.retry", 1, 1)
    for verb in "hold", "release", "cancel", "retry", "cancel":
        daemon.change(verb, f"job.{verb}", 2, JOBS + 1)
    daemon.change("prune", "job.prune", 2, JOBS + 1)


def many_with_dependencies(daemon: Watched) -> None:
    each = DEPENDENCIES // 10
    print(f"\n{JOBS} jobs with {each:,} dependencies each: the same")
    submit_all(daemon.link, [{}] * DEPENDENCIES)
    firsts = [1 + number * each % DEPENDENCIES for number in range(JOBS)]
    with daemon.watch("submit"):
        submit_all(daemon.link, [{"after": [f"{first}-{first + each - 1}"]} for first in firsts])
    for verb in "cancel", "retry", "cancel", "prune":
        daemon.change(verb, f"job.{verb}", DEPENDENCIES + 1, DEPENDENCIES + JOBS)


def one_with_dependencies(daemon: Watched) -> None:
    print(f"\nOne job with {DEPENDENCIES:,} dependencies: the same")
    last = 2 * DEPENDENCIES
    submit_all(daemon.link, [{}] * last)
    scattered = random.Random(1).sample(range(1, last + 1), DEPENDENCIES)
    shapes: dict[str, list[Any]] = {"a range": [f"1-{DEPENDENCIES}"], "scattered": scattered}
    for shape, after in shapes.items():
        job: dict[str, Any] = {**JOB, "after": after}
        daemon.measure(f"{shape}: check", "job.submit_many", jobs=[job], check=True)
        daemon.measure(f"{shape}: submit_many", "job.submit_many", jobs=[job])
        child = daemon.measure(f"{shape}: submit", "job.submit", **job)["id"]
        daemon.measure(f"{shape}: get", "job.get", id=child)
        for verb in "cancel", "retry", "cancel", "prune":
            daemon.change(f"{shape}: {verb}", f"job.{verb}", child, child)
    daemon.change("cancel the parents", "job.cancel", 1, last)
    daemon.measure("a refused retry", "job.retry", ids=[child - 1])
    daemon.change("retry it with its parents", "job.retry", 1, last + 1)


def stalls(options: Options) -> None:
    for case in large_arguments, many_with_dependencies, one_with_dependencies:
        with fresh_daemon(options, "always") as (trial, link):
            case(Watched(trial, link))
