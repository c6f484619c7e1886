"""A long random-kill run, which also fails if the daemon's memory or descriptors grow.

It has a phase for each kind of victim. In the last, one daemon lives through all the kills.
"""

import argparse
import statistics
import sys
import time

from harness import Sandbox
from storm import VICTIMS, WORKERS, Sample, Storm

MIB = 1 << 20
# SQLite's page cache fills up to 2 MiB, and a sample may fall between a worker and its successor.
MEMORY_SLACK = 2.5 * MIB
DESCRIPTOR_SLACK = WORKERS
SHARES = {"daemon": 0.4, "both": 0.2, "worker": 0.4}


def typical(samples: list[Sample]) -> Sample:
    return Sample(statistics.median_high(sample.memory for sample in samples),
                  statistics.median_high(sample.descriptors for sample in samples))


def run_phase(storm: Storm, victim: str, kills: int, jobs: int) -> bool:
    """Prints a row of the table. True if the last fifth of the phase is level with the second."""
    began = time.monotonic()
    samples = storm.blow(victim, kills, jobs)
    fifth = max(kills // 5, 1)
    early, late = typical(samples[fifth:2 * fifth] or samples), typical(samples[-fifth:])
    print(f"| {victim} | {kills:,} | {jobs:,} | {early.memory / MIB:.1f}, {late.memory / MIB:.1f} "
          f"| {early.descriptors}, {late.descriptors} | {time.monotonic() - began:.0f} |",
          flush=True)
    return (late.memory <= early.memory + MEMORY_SLACK
            and late.descriptors <= early.descriptors + DESCRIPTOR_SLACK)


def soak(storm: Storm, kills: int, jobs: int) -> bool:
    print("| Killed | Kills | Jobs | Memory in MiB: early, late | Descriptors: early, late "
          "| Seconds |\n|---|---|---|---|---|---|")
    flat = [run_phase(storm, victim, round(kills * SHARES[victim]), round(jobs * SHARES[victim]))
            for victim in VICTIMS]
    states = ", ".join(f"{count:,} {state}" for state, count in storm.check().most_common())
    print(f"\n{states}; {storm.workers_killed:,} workers killed. No promise was broken.")
    return all(flat)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sync", choices=["always", "periodic"], default="always")
    options = parser.parse_args()
    if not 5 <= options.kills <= options.jobs:
        parser.error("give at least 5 kills, and at least as many jobs")
    sandbox = Sandbox()
    try:
        storm = Storm(sandbox.daemon(), options.seed, options.sync)
        flat = soak(storm, options.kills, options.jobs)
    finally:
        sandbox.close()
    if not flat:
        sys.exit("soak: memory or descriptors are not flat")


if __name__ == "__main__":
    main()
