"""Scheduling by resources: how full it keeps the machine, and what it costs."""

import dataclasses
import random
import socket
import statistics
import time
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from . import servers
from .graphs import submit_all
from .rounds import Options, Trial, measure, print_ratios
from .scale import fresh_daemon, report

CPUS = 32
CPU_MIX = {1: 50, 2: 25, 4: 15, 8: 8, 16: 2}  # how many jobs in a hundred ask for so many
SHAPES = 1000
TIMED_STARTS = 4000
MEGABYTES = 1000


def declare(trial: Trial, link: socket.socket, workers: int, resources: str) -> None:
    """Leaves the pool paused."""
    (trial.folder / "poold.yaml").write_text(
        f"resources: {{{resources}}}\npools: {{default: {{max_size: {workers}}}}}\n")
    servers.call(link, "daemon.reload")
    servers.call(link, "pool.pause", pool="default")


def run_all(link: socket.socket, jobs: list[Any], **defaults: Any) -> list[Any]:
    """Returns their records."""
    submit_all(link, jobs, **defaults)
    servers.call(link, "pool.resume", pool="default")
    if servers.call(link, "job.await", ids=[[1, len(jobs)]])["states"] != {"succeeded": len(jobs)}:
        raise RuntimeError("not all jobs succeeded")
    return list(servers.call(link, "job.list")["jobs"])


def seconds(job: Any, key: str) -> float:
    return datetime.fromisoformat(job[key]).timestamp()


def reserved_share(options: Options, seed: int, timeouts: bool) -> float:
    """From the first start to the last, since after that there is nothing left to start."""
    chance = random.Random(seed)
    jobs = []
    for cpus in chance.choices(list(CPU_MIX), list(CPU_MIX.values()), k=400):
        takes = chance.uniform(0.1, 0.7)
        limit = {"timeout": 2 * takes + 0.2, "kill_grace": 0} if timeouts else {}
        jobs.append({"argv": ["sleep", f"{takes:.3f}"], "cpus": cpus, **limit})
    with fresh_daemon(options, "always") as (trial, link):
        declare(trial, link, CPUS, f"cpus: {CPUS}")
        records = run_all(link, jobs)
    starts = [seconds(job, "started_at") for job in records]
    held: float = sum(job["cpus"] * (min(seconds(job, "finished_at"), max(starts)) - start)
                      for job, start in zip(records, starts))
    return 100 * held / (CPUS * (max(starts) - min(starts)))


def mixed(options: Options) -> None:
    print(f"\n400 jobs of 1 to 16 CPUs, on {CPUS}: the share reserved, the median of 3 loads")
    for title, timeouts in (("with no timeouts", False), ("with timeouts", True)):
        share = statistics.median(reserved_share(options, seed, timeouts) for seed in range(3))
        report(title, share, "%", ">=", 90)


def time_starts(link: socket.socket) -> tuple[float, float]:
    """Microseconds for each job: by the clock, and of the daemon's CPU."""
    schedstat = Path(f"/proc/{servers.call(link, 'daemon.info')['pid']}/schedstat")

    def clocks() -> tuple[float, float, int]:
        return (time.perf_counter() * 1e6, int(schedstat.read_text().split()[0]) / 1000,
                servers.call(link, "pool.get", pool="default")["completed"])

    before = clocks()
    servers.call(link, "pool.resume", pool="default")
    while (now := clocks())[2] < before[2] + TIMED_STARTS:
        time.sleep(0.1)
    servers.call(link, "pool.pause", pool="default")
    return (now[0] - before[0]) / (now[2] - before[2]), (now[1] - before[1]) / (now[2] - before[2])


def shapes(options: Options) -> None:
    count, chance = options.jobs or 1_000_000, random.Random(1)
    nothing: list[Any] = [{}]
    needs: list[Any] = [{"cpus": 1 + shape % 10, "memory": (1 + shape // 10) * 10 << 20}
                        for shape in range(SHAPES)]
    rounds = min(options.rounds, count // TIMED_STARTS // 2)
    print(f"\n{count:,} queued jobs in {SHAPES:,} shapes, against as many plain ones, on 16 CPUs "
          f"and 1.5 GB: {rounds} paired rounds of {TIMED_STARTS:,} starts")
    with fresh_daemon(options, "always") as plain, fresh_daemon(options, "always") as shaped:
        for (trial, link), kinds in ((plain, nothing), (shaped, needs)):
            declare(trial, link, options.workers, "cpus: 16, memory: 1500M")
            submit_all(link, chance.choices(kinds, k=count))
        pairs = [(time_starts(plain[1]), time_starts(shaped[1])) for _ in range(rounds)]
    for index, what in enumerate(("a job's time", "the daemon's CPU")):
        base, own = (statistics.median(pair[side][index] for pair in pairs) for side in (0, 1))
        report(f"{what}, {own:.0f} us against {base:.0f} us",
               statistics.median(pair[1][index] / pair[0][index] for pair in pairs), "x",
               *(("<=", 1.5) if index == 0 else ("", 0)))


def uneven_batch(learned: bool, trial: Trial) -> float:
    """Each job fills its memory and holds it for a second. A true figure has 4 MB for the rest."""
    chance = random.Random(1)
    jobs = [{"argv": ["sh", "-c", f"dd if=/dev/zero bs={size}M count=1 status=none | sleep 1"],
             "memory": "auto" if learned else f"{size + 4}M"}
            for size in (round(10 * 12 ** chance.random()) for _ in range(300))]
    with servers.poold(trial, "always") as link:
        declare(trial, link, 64, f"memory: {MEGABYTES}M")
        began = time.perf_counter()
        records = run_all(link, jobs, batch="uneven")
    if learned:
        print(f"  {sum(job['attempt'] - 1 for job in records)} of 300 were put back", flush=True)
    return 1000 * (time.perf_counter() - began)


def learned(options: Options) -> None:
    print()
    samples = measure(dataclasses.replace(options, rounds=min(options.rounds, 3)), {
        "true figures": partial(uneven_batch, False), "auto": partial(uneven_batch, True)})
    print_ratios(f"300 jobs of 10 to 120 MB, in {MEGABYTES:,} MB; at most 1.3 is wanted", "ms",
                 samples)
