"""A machine that many users share: how fair it is, and what that and a backup cost."""

import contextlib
import os
import socket
import statistics
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, Iterator

from . import servers
from .graphs import JOB, submit_all
from .resources import TIMED_STARTS, seconds, time_starts
from .rounds import Options, Trial
from .scale import connect, fresh_daemon, report

USERS = 1000
FIRST_UID = 62000
BATCHES = 10_000
JOBS = 200_000
PRIVATE_DATABASE = ('mount --bind "$0/passwd" /etc/passwd; mount --bind "$0/group" /etc/group; '
                    'exec "$@"')


@contextlib.contextmanager
def shared_daemon(options: Options, fair: str) -> Iterator[tuple[Trial, socket.socket]]:
    """Its pool is paused. It has a user database of its own, in a mount namespace."""
    with tempfile.TemporaryDirectory(prefix="poold-bench-", dir=options.folder) as name:
        trial = Trial(options, Path(name))
        trial.folder.chmod(0o755)
        (trial.folder / "passwd").write_text("root:x:0:0::/:/bin/sh\n" + "".join(
            f"u{user}:x:{FIRST_UID + user}:{FIRST_UID}::/:/bin/sh\n" for user in range(USERS)))
        (trial.folder / "group").write_text(f"root:x:0:\nall:x:{FIRST_UID}:\n")
        prefix = ["unshare", "--mount", "sh", "-ec", PRIVATE_DATABASE, name]
        with servers.poold(trial, "always", prefix=prefix) as link:
            servers.call(link, "pool.update", pool="default", allow=["@all"], fair=fair)
            servers.call(link, "pool.pause", pool="default")
            yield trial, link


def submit_as(trial: Trial, user: int, count: int, **defaults: Any) -> None:
    os.seteuid(FIRST_UID + user)
    try:
        link = connect(trial)
    finally:
        os.seteuid(0)
    with link:
        submit_all(link, [{}] * count, **defaults)


def is_root() -> bool:
    if os.geteuid() != 0:
        print("  only root can act as other users")
    return os.geteuid() == 0


def starts_before_a_newcomer(options: Options) -> int:
    with shared_daemon(options, "user") as (trial, link):
        submit_as(trial, 0, 100_000, argv=["sleep", "0.05"])
        servers.call(link, "pool.resume", pool="default")
        servers.call(link, "job.wait", id=20)
        submit_as(trial, 1, 1)
        late = servers.call(link, "job.wait", id=100_001)
        others = servers.call(link, "job.list", user="u0", state=["running", "succeeded"])["jobs"]
        return sum(seconds(late, "submitted_at") < seconds(job, "started_at")
                   < seconds(late, "started_at") for job in others)


def part_of_a_minute(options: Options, first: float, second: float) -> float:
    with shared_daemon(options, "user") as (trial, link):
        submit_as(trial, 0, 100_000, argv=["sleep", str(first)])
        submit_as(trial, 1, 5_000, argv=["sleep", str(second)])
        servers.call(link, "pool.resume", pool="default")
        time.sleep(60)
        used: dict[str, float] = {row["user"]: row["run_seconds"]
                                  for row in servers.call(link, "usage.get")["usage"]}
        return 100 * used["u0"] / sum(used.values())


def shares(options: Options) -> None:
    print("\nTwo users under fair: user, of whom the first has queued 100,000 jobs: one run")
    if not is_root():
        return
    report("its starts while the second's first job waits", starts_before_a_newcomer(options), "",
           "<=", 0)
    for first, second in (0.1, 0.1), (0.1, 1), (1, 0.1):
        part = part_of_a_minute(options, first, second)
        report(f"off half ({part:.1f}%), jobs of {first} and {second} s", abs(part - 50), "%",
               "<=", 5)


def fill(trial: Trial, link: socket.socket, fair: str) -> None:
    if fair == "user":
        for user in range(USERS):
            submit_as(trial, user, JOBS // USERS)
    else:
        submit_all(link, [{"batch": f"b{job * BATCHES // JOBS}"} for job in range(JOBS)])


def turns(options: Options) -> None:
    rounds = min(options.rounds, JOBS // TIMED_STARTS // 3)
    print(f"\n{JOBS:,} queued jobs, against the same under fair: none: {rounds} paired rounds of "
          f"{TIMED_STARTS:,} starts")
    if not is_root():
        return
    for fair, title in ("user", f"{USERS:,} users"), ("batch", f"{BATCHES:,} batches"):
        with shared_daemon(options, "none") as plain, shared_daemon(options, fair) as turning:
            for trial, link in plain, turning:
                fill(trial, link, fair)
            pairs = [(time_starts(plain[1]), time_starts(turning[1])) for _ in range(rounds)]
        for index, what in enumerate(("time", "daemon's CPU")):
            base, own = (statistics.median(pair[side][index] for pair in pairs) for side in (0, 1))
            report(f"{title}: {what}, {own:.0f} us to {base:.0f}",
                   statistics.median(pair[1][index] / pair[0][index] for pair in pairs), "x",
                   "<=", 1.5)


def backup(options: Options) -> None:
    count = options.jobs or 1_000_000
    print(f"\nA backup of {count:,} jobs while they run: other clients' longest waits, one run")
    probes: dict[str, Any] = {"pool.list": {}, "job.submit": {**JOB, "hold": True}}
    longest = dict.fromkeys(probes, 0.0)
    done = threading.Event()

    def ask(method: str) -> None:
        with connect(trial) as other:
            while not done.wait(0.002):
                asked = time.perf_counter()
                servers.call(other, method, **probes[method])
                longest[method] = max(longest[method], time.perf_counter() - asked)

    with fresh_daemon(options, "always") as (trial, link):
        servers.call(link, "pool.pause", pool="default")
        submit_all(link, [{"argv": ["echo", f"logs/day-{job}.log"]} for job in range(count)])
        servers.call(link, "pool.resume", pool="default")
        os.sync()
        askers = [threading.Thread(target=ask, args=[method]) for method in probes]
        for asker in askers:
            asker.start()
        try:
            began = time.perf_counter()
            copied = servers.call(link, "daemon.backup", dir=str(trial.folder / "copy"))
            took = time.perf_counter() - began
            time.sleep(2)  # for the checkpoint that the backup put off
        finally:
            done.set()
            for asker in askers:
                asker.join()
    if copied["jobs"] < count:
        raise RuntimeError(f"the backup has only {copied['jobs']} jobs")
    report(f"the backup, of {copied['bytes'] >> 20} MiB", took, "s")
    for method, wait in longest.items():
        report(method, wait * 1000, "ms", "<=", 100)
