"""Whether large dependency graphs cost linear time: the cost of a job, at two sizes."""

import socket
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from . import servers
from .rounds import Options
from .scale import database_megabytes, expect, fresh_daemon, report

GROWTH = 10  # a quadratic cost would show as this ratio
JOB = {"argv": ["/bin/true"], "cwd": "/"}

# Builds a graph on the held job 1, with ids up to the given one. Only job 1 is ready.
Shape = Callable[[socket.socket, int], None]


def submit_all(link: socket.socket, jobs: list[Any], **defaults: Any) -> None:
    taken = 0
    while taken < len(jobs):
        result = servers.call(link, "job.submit_many", jobs=jobs[taken:taken + 1000],
                              defaults={**JOB, **defaults})
        if "refusal" in result:
            raise RuntimeError(result["refusal"]["message"])
        taken += len(result["ids"])


def chain(link: socket.socket, last: int) -> None:
    submit_all(link, [{"after": [parent]} for parent in range(1, last)])


def fan_in_on_batch(link: socket.socket, last: int) -> None:
    submit_all(link, [{}] * (last - 2), batch="b", after=[1])
    submit_all(link, [{"after": ["@b"]}])


def fan_in_on_ids(link: socket.socket, last: int) -> None:
    submit_all(link, [{}] * (last - 2), after=[1])
    submit_all(link, [{"after": [f"2-{last - 1}"]}])


def phases(link: socket.socket, shape: Shape, last: int) -> Iterator[str]:
    """Yields the name of each once it is over."""
    servers.call(link, "job.submit", **JOB, hold=True)
    shape(link, last)
    expect(link, waiting=last)
    yield "submit"
    servers.call(link, "job.cancel", ids=[1])
    servers.call(link, "job.await", ids=[[1, last]])
    yield "skip"
    servers.call(link, "pool.pause", pool="default")
    servers.call(link, "job.retry", ids=[1])
    expect(link, waiting=last - 1)
    yield "revive"
    servers.call(link, "pool.resume", pool="default")
    if servers.call(link, "job.await", ids=[[1, last]])["states"]["succeeded"] != last:
        raise RuntimeError("not all jobs succeeded")
    yield "run"
    servers.call(link, "job.prune", all=True)
    expect(link, finished=0)
    yield "prune"


def costs(options: Options, shape: Shape, jobs: int) -> dict[str, tuple[float, float]]:
    """For each phase, its seconds, and the microseconds of the daemon's CPU for each job."""
    result = {}
    with fresh_daemon(options, "periodic") as (trial, link):
        schedstat = Path(f"/proc/{servers.call(link, 'daemon.info')['pid']}/schedstat")

        def clocks() -> tuple[float, float]:
            return time.perf_counter(), int(schedstat.read_text().split()[0]) / 1000 / jobs

        before = clocks()
        for phase in phases(link, shape, jobs):
            now = clocks()
            result[phase], before = (now[0] - before[0], now[1] - before[1]), now
        if database_megabytes(trial) > 1 or servers.call(link, "job.submit", **JOB)["id"] <= jobs:
            raise RuntimeError("after the prune, the database is still large or an id has returned")
    return result


def graphs(options: Options) -> None:
    jobs = max(options.jobs or 100_000, 3 * GROWTH)
    for shape in (chain, fan_in_on_batch, fan_in_on_ids):
        print(f"\nA {shape.__name__.replace('_', ' ')}: the daemon's CPU time a job, at {jobs:,} "
              f"jobs against {jobs // GROWTH:,}, one run")
        small, large = costs(options, shape, jobs // GROWTH), costs(options, shape, jobs)
        for phase, (seconds, cost) in large.items():
            report(f"{phase} in {seconds:.1f} s, {cost:.1f} us against {small[phase][1]:.1f} us",
                   cost / small[phase][1], "x", "<=", 2)
