"""Jobs a second, from the first submit until the last job has ended."""

import socket
import subprocess
import threading
import time
from functools import partial

from . import servers
from .rounds import Contender, Options, Trial, measure, print_ratios

JOB = "/bin/true"
SYNC_MODES = ("periodic", "always")

# loop JOBS PROGRAM WAIT_WORDS SUBMIT_WORDS: the one driver of every client that takes a job a call.
SUBMIT_LOOP = 'i=0; while [ $i -lt "$1" ]; do "$2" $4; i=$((i + 1)); done; "$2" $3'


def seconds_of(trial: Trial, *argv: str) -> float:
    start = time.perf_counter()
    subprocess.run(argv, env=trial.env, cwd=trial.folder, check=True, stdin=subprocess.DEVNULL,
                   stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def submit_loop(trial: Trial, jobs: int, program: str, submit_words: str, wait_words: str) -> float:
    return seconds_of(trial, "sh", "-ec", SUBMIT_LOOP, "loop", str(jobs), program, wait_words,
                      submit_words)


def check_succeeded(link: socket.socket, jobs: int) -> None:
    succeeded = servers.call(link, "job.select", state=["succeeded"])["count"]
    if succeeded != jobs:
        raise RuntimeError(f"only {succeeded} of {jobs} jobs succeeded")


def xargs(jobs: int, trial: Trial) -> float:
    (trial.folder / "items").write_text("x\n" * jobs)
    workers = str(trial.options.workers)
    return jobs / seconds_of(trial, "xargs", "-a", "items", "-P", workers, "-n", "1", JOB)


def poold_pipelined(jobs: int, sync: str, trial: Trial) -> float:
    job = {"argv": [JOB, "x"], "cwd": str(trial.folder), "base_env": trial.env}
    requests = b"".join(servers.request(number, "job.submit", **job) for number in range(jobs))
    requests += servers.request(jobs, "job.await", ids=[[1, jobs]])
    with servers.poold(trial, sync) as link:
        sender = threading.Thread(target=link.sendall, args=(requests,))
        unanswered = jobs + 1
        start = time.perf_counter()
        sender.start()
        while unanswered:
            if not (replies := link.recv(1 << 18)):
                raise RuntimeError("poold hung up")
            unanswered -= replies.count(b"\n")
        seconds = time.perf_counter() - start
        sender.join()
        check_succeeded(link, jobs)
    return jobs / seconds


def poold_submit(jobs: int, sync: str, trial: Trial) -> float:
    poolctl = str(trial.options.build / "poolctl")
    with servers.poold(trial, sync) as link:
        seconds = submit_loop(trial, jobs, poolctl, f"submit {JOB}", "wait --all")
        check_succeeded(link, jobs)
    return jobs / seconds


def task_spooler(jobs: int, trial: Trial) -> float:
    """It can wait only for its last job, which if anything flatters it."""
    with servers.task_spooler(trial):
        seconds = submit_loop(trial, jobs, "tsp", JOB, "-w")
        while " running " in servers.run(trial, "tsp", "-l"):
            time.sleep(0.005)
        started = len(list(trial.folder.glob("ts-out.*")))
    if started != jobs:
        raise RuntimeError(f"task-spooler ran {started} of {jobs} jobs")
    return jobs / seconds


def pipelined(options: Options) -> None:
    jobs = options.jobs or 5000
    contenders: dict[str, Contender] = {"xargs": partial(xargs, jobs)}
    for sync in SYNC_MODES:
        contenders[f"poold, sync: {sync}"] = partial(poold_pipelined, jobs, sync)
    print_ratios(f"{jobs:,} x {JOB}, pipelined over the socket", "jobs/s",
                 measure(options, contenders))


def submit(options: Options) -> None:
    jobs = options.jobs or 900  # task-spooler holds no more than about 1,000
    contenders: dict[str, Contender] = {"task-spooler": partial(task_spooler, jobs)}
    for sync in SYNC_MODES:
        contenders[f"poold, sync: {sync}"] = partial(poold_submit, jobs, sync)
    print_ratios(f"{jobs:,} x {JOB}, one command a job", "jobs/s", measure(options, contenders))
