"""map beside GNU parallel: a stream in blocks, a large product, and resuming a long list."""

import subprocess
import time
from dataclasses import replace
from functools import partial

from . import peers, servers
from .rounds import Options, Trial, measure, print_ratios
from .scale import peak_megabytes
from .throughput import poolctl

LINE = "the quick brown fox jumps over the lazy dog, and finds a needle"
STREAM_BYTES = 2 << 30
MILLION = 1_000_000


def stream_through(trial: Trial, size: int, *runner: str) -> float:
    """MB/s. `yes` costs next to nothing, so the runner is what is measured."""
    line = f'yes "{LINE}" | head -c {size} | "$@" grep -c needle >counts'
    seconds = peers.seconds_of(trial, "sh", "-ec", line, "sh", *runner)
    if sum(map(int, (trial.folder / "counts").read_text().split())) != size // (len(LINE) + 1):
        raise RuntimeError("some lines did not arrive")
    return size / seconds / 1e6


def through_parallel(block: str, trial: Trial) -> float:
    return stream_through(trial, STREAM_BYTES, "env", f"HOME={trial.folder}", "parallel", "-k",
                          f"-j{trial.options.workers}", "--pipe", "--block", block)


def pipe_words(trial: Trial, block: str) -> list[str]:
    return [poolctl(trial), "map", "--output", "--pipe", "--block-size", block]


def through_map(block: str, trial: Trial) -> float:
    with servers.poold(trial, "always"):
        return stream_through(trial, STREAM_BYTES, *pipe_words(trial, block))


def print_peaks(size: int, trial: Trial) -> float:
    with servers.poold(trial, "always") as link:
        stream_through(trial, size, "/usr/bin/time", "-f%M", "-opeak", *pipe_words(trial, "10M"))
        client = int((trial.folder / "peak").read_text()) * 1024 / 1e6
        daemon = peak_megabytes(servers.call(link, "daemon.info")["pid"])
        print(f"  {size >> 20:5} MiB: poolctl {client:.1f} MB, the daemon {daemon:.1f} MB")
    return 0


def pipe(options: Options) -> None:
    rounds = replace(options, rounds=min(options.rounds, 5))
    for block in ("1M", "10M"):
        print_ratios(f"grep -c over 2 GiB in blocks of {block}, in {rounds.rounds} rounds", "MB/s",
                     measure(rounds, {"parallel --pipe": partial(through_parallel, block),
                                      "map --pipe": partial(through_map, block)}))
    print("\nPeak memory of map --pipe, by the size of its input")
    for size in (STREAM_BYTES // 8, STREAM_BYTES):
        measure(replace(options, rounds=1), {"map": partial(print_peaks, size)})


def first_start(side: int, trial: Trial) -> float:
    """Milliseconds from the command until its first job runs."""
    words = [str(number) for number in range(side)]
    with servers.poold(trial, "always") as link:
        began = time.time_ns()
        with subprocess.Popen([poolctl(trial), "map", "-N", "0", "date", "+%s%N", ":::", *words,
                               ":::", *words], env=trial.env, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as client:
            while servers.call(link, "pool.get", pool="default")["completed"] < 2:
                time.sleep(0.01)
            client.terminate()
        started = int(servers.call(link, "job.output", id=1, follow=True)["stdout"])
        return (started - began) / 1e6


def product(options: Options) -> None:
    print_ratios("From the command until its first job runs", "ms", measure(options, {
        "a product of 4": partial(first_start, 2),
        "a product of a million": partial(first_start, 1000)}))


def print_resumes(trial: Trial) -> float:
    count = trial.options.jobs or MILLION
    line = 'seq "$1" | "$0" map -b long --resume --wait true >/dev/null 2>&1'
    with servers.poold(trial, "always") as link:
        def run(title: str, items: int) -> None:
            seconds = peers.seconds_of(trial, "sh", "-ec", line, poolctl(trial), str(items))
            if servers.call(link, "batch.get", batch="long")["succeeded"] != items:
                raise RuntimeError("an item ran twice, or not at all")
            print(f"  {title:36}{seconds:8.1f} s", flush=True)

        print(f"\nmap --resume --wait over {count:,} items, each a job")
        run("the first time", count)
        run("again, with one more item", count + 1)
        servers.call(link, "job.prune", all=True)
        run("again, once the jobs are pruned", count + 2)
    return 0


def resume(options: Options) -> None:
    measure(replace(options, rounds=1), {"map": print_resumes})
