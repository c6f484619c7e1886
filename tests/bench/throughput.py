"""Jobs a second, from the first submit until the last job has ended."""

import shlex
import socket
import statistics
import subprocess
import threading
import time
from dataclasses import replace
from functools import partial
from typing import Callable

from . import peers, servers
from .peers import Job
from .rounds import Contender, Options, Trial, measure, print_ratios

JOBS: tuple[Job, ...] = (("/bin/true",), ("sh", "-c", "echo hi"))
SYNC_MODES = ("periodic", "always")
TASK_SPOOLER_HOLDS = 900  # it takes no more than about 1,000

# Runs that many jobs, and returns the seconds.
Runner = Callable[[Job, int, Trial], float]
PooldRunner = Callable[[Job, int, Trial, socket.socket], float]


def rate(runner: Runner, job: Job, count: int) -> Contender:
    return lambda trial: count / runner(job, count, trial)


def with_daemon(runner: PooldRunner, sync: str, job: Job, count: int, trial: Trial,
                slow_disk: bool = False) -> float:
    with servers.poold(trial, sync, slow_disk) as link:
        seconds = runner(job, count, trial, link)
        succeeded = servers.call(link, "job.select", state=["succeeded"])["count"]
    if succeeded != count:
        raise RuntimeError(f"only {succeeded} of {count} jobs succeeded")
    return seconds


def both_modes(runner: PooldRunner, job: Job, count: int) -> dict[str, Contender]:
    return {f"poold, sync: {sync}": rate(partial(with_daemon, runner, sync), job, count)
            for sync in SYNC_MODES}


def on_slow_disk(runner: PooldRunner, job: Job, count: int) -> dict[str, Contender]:
    return {"always, 5 ms flushes":
            rate(partial(with_daemon, runner, "always", slow_disk=True), job, count)}


def poolctl(trial: Trial) -> str:
    return str(trial.options.build / "poolctl")


def by_pipelining(job: Job, count: int, trial: Trial, link: socket.socket) -> float:
    params = {"argv": [*job, "x"], "cwd": str(trial.folder), "base_env": trial.env}
    requests = b"".join(servers.request(n, "job.submit", **params) for n in range(count))
    requests += servers.request(count, "job.await", ids=[[1, count]])
    sender = threading.Thread(target=link.sendall, args=(requests,))
    unanswered = count + 1
    start = time.perf_counter()
    sender.start()
    while unanswered:
        if not (replies := link.recv(1 << 18)):
            raise RuntimeError("poold hung up")
        unanswered -= replies.count(b"\n")
    seconds = time.perf_counter() - start
    sender.join()
    return seconds


def by_map(job: Job, count: int, trial: Trial, _: socket.socket) -> float:
    items = peers.write_items(trial, count)
    return peers.seconds_of(trial, "sh", "-c", f'exec "$@" <{items} 2>/dev/null', "sh",
                            poolctl(trial), "map", "--wait", "--", *job)


def wait_for_all(trial: Trial) -> float:
    return peers.seconds_of(trial, poolctl(trial), "wait", "--all")


def by_submit(job: Job, count: int, trial: Trial, _: socket.socket) -> float:
    return peers.repeat(trial, count, poolctl(trial), "submit", "--", *job) + wait_for_all(trial)


def by_run(job: Job, count: int, trial: Trial, _: socket.socket) -> float:
    return peers.repeat(trial, count, poolctl(trial), "run", "--", *job)


def by_tsp_foreground(job: Job, count: int, trial: Trial) -> float:
    with servers.task_spooler(trial):
        return peers.repeat(trial, count, peers.program("tsp"), "-f", *job)


def by_clients(clients: int, job: Job, count: int, trial: Trial, _: socket.socket) -> float:
    each = ["sh", "-ec", peers.LOOP, "loop", str(count // clients), poolctl(trial), "run", *job]
    start = time.perf_counter()
    for loop in [subprocess.Popen(each, env=trial.env, cwd=trial.folder) for _ in range(clients)]:
        loop.wait()
    return time.perf_counter() - start


def report(options: Options, title: str, contenders: dict[str, Contender]) -> None:
    print_ratios(title, "jobs/s", measure(options, contenders))


def pipelined(options: Options) -> None:
    job, count = JOBS[0], options.jobs or 5000
    report(options, f"{count:,} x {shlex.join(job)}, pipelined over the socket",
           {"xargs": rate(peers.xargs, job, count), **both_modes(by_pipelining, job, count)})


def map_wait(options: Options) -> None:
    count = options.jobs or 5000
    for job in JOBS:
        report(options, f"{count:,} x {shlex.join(job)}, by map --wait",
               {"xargs": rate(peers.xargs, job, count), **both_modes(by_map, job, count),
                **on_slow_disk(by_map, job, count)})


def count_flushes(options: Options, runner: PooldRunner, count: int) -> None:
    def flushes_a_job(trial: Trial) -> float:
        with servers.poold(trial, "always", slow_disk=True) as link:
            before = servers.flushes(trial)
            runner(JOBS[0], count, trial, link)
            return (servers.flushes(trial) - before) / count

    [found] = measure(replace(options, rounds=min(options.rounds, 3)), {"": flushes_a_job}).values()
    print(f"  with 5 ms flushes: {statistics.median(found):.2f} flushes a job", flush=True)


def submit(options: Options) -> None:
    count = min(options.jobs or TASK_SPOOLER_HOLDS, TASK_SPOOLER_HOLDS)
    for job in JOBS:
        report(options, f"{count:,} x {shlex.join(job)}, one command a job",
               {"task-spooler": rate(peers.task_spooler, job, count),
                **both_modes(by_submit, job, count)})
    count_flushes(options, by_submit, count)


def run(options: Options) -> None:
    job, count = ("true",), options.jobs or 500
    report(options, f"{count:,} x true, each waited for (poolctl run, tsp -f)",
           {"task-spooler": rate(by_tsp_foreground, job, count), **both_modes(by_run, job, count)})


def others(options: Options) -> None:
    """The slower ones get fewer jobs, which if anything flatters them."""
    slower: list[tuple[str, str, Runner, int]] = [
        ("task-spooler", "tsp", peers.task_spooler, 500), ("nq", "nq", peers.nq, 200),
        ("GNU parallel", "parallel", peers.parallel, 300), ("pueue", "pueue", peers.pueue, 20)]
    for job in JOBS:
        contenders = {"xargs": rate(peers.xargs, job, 2000), **both_modes(by_map, job, 2000)}
        contenders.update({name: rate(runner, job, count)
                           for name, command, runner, count in slower if peers.program(command)})
        report(replace(options, rounds=min(options.rounds, 3)),
               f"{shlex.join(job)}, by each runner that is installed", contenders)


def crowd(options: Options) -> None:
    count = max((options.jobs or 2000) // 200, 1) * 200

    def contender(sync: str, workers: int, clients: int) -> Contender:
        runner = rate(partial(with_daemon, partial(by_clients, clients), sync), JOBS[0], count)
        return lambda trial: runner(replace(trial, options=replace(options, workers=workers)))

    for sync in SYNC_MODES:
        report(options, f"{count:,} x poolctl run, from workers/clients at once, sync: {sync}",
               {f"{workers}/{clients}": contender(sync, workers, clients)
                for workers, clients in ((2, 4), (256, 200))})
