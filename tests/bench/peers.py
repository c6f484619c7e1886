"""The other job runners. Each function returns the seconds that it took to run the jobs."""

import shutil
import subprocess
import time
from typing import Sequence

from . import servers
from .rounds import Trial

Job = Sequence[str]

# loop COUNT WORDS...: the one driver of every client that takes a job a call.
LOOP = 'n=$1; shift; while [ "$n" -gt 0 ]; do "$@"; n=$((n - 1)); done'


def seconds_of(trial: Trial, *argv: str) -> float:
    start = time.perf_counter()
    subprocess.run(argv, env=trial.env, cwd=trial.folder, check=True, stdin=subprocess.DEVNULL,
                   stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def repeat(trial: Trial, count: int, *words: str) -> float:
    return seconds_of(trial, "sh", "-ec", LOOP, "loop", str(count), *words)


def write_items(trial: Trial, count: int) -> str:
    (trial.folder / "items").write_text("x\n" * count)
    return "items"


def program(name: str) -> str:
    """By the caller's PATH, since a trial has its own. Empty if it is not installed."""
    return shutil.which(name) or ""


def xargs(job: Job, count: int, trial: Trial) -> float:
    return seconds_of(trial, "xargs", "-a", write_items(trial, count), "-P",
                      str(trial.options.workers), "-n", "1", *job)


def parallel(job: Job, count: int, trial: Trial) -> float:
    return seconds_of(trial, "env", f"HOME={trial.folder}", program("parallel"), "-q", "-a",
                      write_items(trial, count), "-j", str(trial.options.workers), *job)


def task_spooler(job: Job, count: int, trial: Trial) -> float:
    """It can wait only for its last job, which if anything flatters it."""
    with servers.task_spooler(trial):
        seconds = repeat(trial, count, program("tsp"), *job) + seconds_of(trial, "tsp", "-w")
        while " running " in servers.run(trial, "tsp", "-l"):
            time.sleep(0.005)
    expect_files(trial, "ts-out.*", count)
    return seconds


def nq(job: Job, count: int, trial: Trial) -> float:
    """It runs one job at a time."""
    seconds = repeat(trial, count, program("nq"), *job) + seconds_of(trial, program("nq"), "-w")
    expect_files(trial, ",*", count)
    return seconds


def pueue(job: Job, count: int, trial: Trial) -> float:
    config = trial.folder / "pueue.yml"
    config.write_text(f"shared: {{pueue_directory: {trial.folder}, "
                      f"runtime_directory: {trial.folder}}}\n")
    client = (program("pueue"), "--config", str(config))
    with subprocess.Popen([program("pueued"), *client[1:]], env=trial.env, cwd=trial.folder,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as daemon:
        try:
            while subprocess.run([*client, "parallel", str(trial.options.workers)], env=trial.env,
                                 capture_output=True).returncode:
                if daemon.poll() is not None:
                    raise RuntimeError("pueued did not start")
                time.sleep(0.02)
            seconds = repeat(trial, count, *client, "add", "--escape", "--", *job)
            seconds += seconds_of(trial, *client, "wait")
        finally:
            daemon.terminate()
    expect_files(trial, "task_logs/*.log", count)
    return seconds


def expect_files(trial: Trial, pattern: str, count: int) -> None:
    found = len(list(trial.folder.glob(pattern)))
    if found != count:
        raise RuntimeError(f"{count} jobs left {found} files named {pattern}")
