"""What a job costs on the test cluster, through poold and through bare sbatch."""

import os
import statistics
import time
from typing import Callable

from harness import Sandbox, wait_for
from harness.cluster import Cluster

ROUNDS = 15


def run_bare(cluster: Cluster) -> None:
    cluster.run("sbatch", "--output=/dev/null", "--wrap=true")
    wait_for(lambda: not cluster.jobs("pending,running,completing"))


def timed(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def measure(cluster: Cluster) -> None:
    daemon = cluster.serve()
    bare = [timed(lambda: run_bare(cluster)) for _ in range(ROUNDS)]
    through = [timed(lambda: daemon.run("true")) for _ in range(ROUNDS)]
    print(f"one job, bare sbatch:   {statistics.median(bare):.2f} s")
    print(f"one job, through poold: {statistics.median(through):.2f} s")
    batch = timed(lambda: [daemon.wait(job) for job in daemon.submit_many(
        [{"argv": ["true"]}] * 100)])
    print(f"100 jobs in a pool of 8: {batch:.1f} s")
    assert daemon.count(state=["succeeded"]) == ROUNDS + 100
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
