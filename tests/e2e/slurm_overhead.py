"""What a job costs on the test cluster, through bare sbatch and through poold in both modes."""

import os
import statistics
import time
from typing import Callable

from harness import Sandbox, wait_for
from harness.cluster import Cluster

ROUNDS = 15
JOBS = 2000


def run_bare(cluster: Cluster) -> None:
    cluster.run("sbatch", "--output=/dev/null", "--wrap=true")
    wait_for(lambda: not cluster.jobs("pending,running,completing"))


def timed(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def measure_rate(cluster: Cluster, reuse: bool) -> float:
    """From the first submit, so the wait for the allocations counts."""
    daemon = cluster.daemon
    daemon.reload(cluster.config({"reuse": reuse, "poll": "30s"}))
    before = {command: len(cluster.calls(command)) for command in ("sbatch", "squeue")}
    began = time.monotonic()
    jobs = daemon.submit_many([{"argv": ["true"]}] * JOBS)
    while daemon.count(state=["queued", "running"]):
        time.sleep(0.02)
    seconds = time.monotonic() - began
    assert daemon.count(ids=jobs, state=["succeeded"]) == JOBS
    calls = ", ".join(f"{len(cluster.calls(command)) - count} {command}"
                      for command, count in before.items())
    print(f"{JOBS} jobs in a pool of 8, reuse {str(reuse).lower()}: {seconds:.1f} s, "
          f"{JOBS / seconds:.1f} jobs/s, {calls}")
    return JOBS / seconds


def measure(cluster: Cluster) -> None:
    for command in "sbatch", "squeue":
        cluster.stand_in(command, 'real "$@"')
    daemon = cluster.serve({"poll": "30s"})
    bare = [timed(lambda: run_bare(cluster)) for _ in range(ROUNDS)]
    through = [timed(lambda: daemon.run("true")) for _ in range(ROUNDS)]
    print(f"one job, bare sbatch:   {statistics.median(bare):.2f} s")
    print(f"one job, through poold: {statistics.median(through):.2f} s")
    single, reused = measure_rate(cluster, False), measure_rate(cluster, True)
    print(f"reuse is {reused / single:.0f} times as fast")
    warm = [timed(lambda: daemon.run("true")) for _ in range(ROUNDS)]
    print(f"one job, in an allocation that is ready: {statistics.median(warm) * 1000:.0f} ms")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")


def main() -> None:
    sandbox = Sandbox()
    cluster = Cluster(sandbox.daemon())
    try:
        cluster.up()
        measure(cluster)
    finally:
        cluster.close()
        sandbox.close()


if __name__ == "__main__":
    main()
