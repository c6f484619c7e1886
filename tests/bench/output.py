"""How fast output reaches a client from the daemon, and the daemon from a job's caller."""

from functools import partial
from typing import Callable

from . import peers, servers
from .rounds import Options, Trial, measure, print_ratios
from .throughput import poolctl

MEGABYTES = 500
PRODUCER = ("dd", "if=/dev/zero", "bs=1MB", f"count={MEGABYTES}", "status=none")
LOG = "state/logs/0/1.1.out"
# Each leaves the number of bytes that it got in the file `count`, or the bytes in `out`.
TO_FILE = '"$@" >out'
TO_PIPE = '"$@" | wc -c >count'


def rate(seconds: float, size: int) -> float:
    if size != MEGABYTES * 10**6:
        raise RuntimeError(f"only {size} bytes arrived")
    return MEGABYTES / seconds


def rate_into(sink: str, trial: Trial, *argv: str) -> float:
    seconds = peers.seconds_of(trial, "sh", "-ec", sink, "sh", *argv)
    if sink == TO_PIPE:
        return rate(seconds, int((trial.folder / "count").read_text()))
    return rate(seconds, (trial.folder / "out").stat().st_size)


def read_log(sink: str, reader: Callable[[Trial], list[str]], trial: Trial) -> float:
    with servers.poold(trial, "always") as link:
        servers.call(link, "job.submit", argv=PRODUCER)
        servers.call(link, "job.wait", id=1)
        return rate_into(sink, trial, *reader(trial))


def through_cat(trial: Trial) -> float:
    return rate_into('"$@" | cat >out', trial, *PRODUCER)


def through_run(trial: Trial) -> float:
    with servers.poold(trial, "always"):
        return rate_into(TO_FILE, trial, poolctl(trial), "run", *PRODUCER)


def through_caller(trial: Trial) -> float:
    with servers.poold(trial, "always") as link:
        servers.call(link, "pool.update", pool="default", core_size=1, max_size=1,
                     queue_capacity=0, rejection="caller-runs")
        servers.call(link, "job.submit", argv=["sleep", "1000"])
        seconds = peers.seconds_of(trial, poolctl(trial), "submit", *PRODUCER)
        servers.call(link, "job.cancel", ids=[1])
        return rate(seconds, servers.call(link, "job.get", id=2)["output"]["stdout"]["bytes"])


def output(options: Options) -> None:
    for place, sink in (("a file", TO_FILE), ("a pipe", TO_PIPE)):
        print_ratios(f"Reading a log of {MEGABYTES} MB into {place}", "MB/s", measure(options, {
            "cat": partial(read_log, sink, lambda trial: ["cat", LOG]),
            "poolctl logs": partial(read_log, sink, lambda trial: [poolctl(trial), "logs", "1"]),
        }))
    print_ratios(f"A job that prints {MEGABYTES} MB", "MB/s", measure(options, {
        "cat to a file": through_cat,
        "its caller runs it": through_caller,
        "poolctl run to a file": through_run,
    }))
