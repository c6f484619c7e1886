"""Cuts the power of a virtual machine while `map` runs in it, again and again.

Each job appends its id and attempt to a file on the host, which no cut can touch. So does a client
that submits jobs one by one and waits for some of them, for all that it is told.
"""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path
from typing import Any

from harness.vm import VirtualMachine, virtual_machine

CONFIG = "pools: {default: {max_size: %d, queue: priority}}\n"
WORKERS, WINDOW, ITEMS = 2, 64, 300
ENV = "export PATH=/share:$PATH POOLD_SOCKET=/run/poold.sock; cd /"
DAEMON = """poold --config /share/poold.yaml --state-dir /var/lib/poold --socket $POOLD_SOCKET \
    2>>/share/log >&2 & until poolctl daemon status >/dev/null 2>&1; do sleep 0.1; done"""
JOB = "echo $POOLD_JOB_ID.$POOLD_ATTEMPT >>/share/runs.$POOLD_WORKER"
WORK = f"""(seq {ITEMS} | poolctl map -c '{JOB} $1' && echo {ITEMS} >>/share/mapped
    while id=$(poolctl submit --priority 1 -c '{JOB}'); do
        echo $id >>/share/submitted; poolctl wait $id && echo $id >>/share/succeeded; sleep 0.5
    done) >/dev/null 2>&1 &"""


def words(share: Path, pattern: str) -> list[str]:
    return [line.split()[0] for path in share.glob(pattern)
            for line in path.read_text().splitlines()]


class Machine:
    def __init__(self, machine: VirtualMachine) -> None:
        self.control, self.share = machine.control, machine.share
        (self.share / "poold.yaml").write_text(CONFIG % WORKERS)

    def run(self, line: str) -> str:
        return self.control("run", f"{ENV}; {line}")

    def boot(self, wide: bool) -> None:
        """Emulated jobs are slow, and get a small window unless a fault point makes it `wide`."""
        self.control("up")
        self.run(("POOLD_FAULT='window-sizing:*:fail' " if wide else "") + DAEMON)

    def cut_after(self, starts: int) -> None:
        goal = len(words(self.share, "runs.*")) + starts
        self.run(WORK)
        while len(words(self.share, "runs.*")) < goal:
            time.sleep(0.02)
        self.control("cut")


def check(machine: Machine) -> list[Any]:
    """Lets the queue run out. Returns the jobs that are lost."""
    machine.run("poolctl wait --all >/dev/null 2>&1 || true")
    jobs = {str(job["id"]): job for job in json.loads(machine.run("poolctl ls --all --json"))}
    runs, share = Counter(words(machine.share, "runs.*")), machine.share
    assert json.loads(machine.run("poolctl daemon status --json"))["missing"] is None
    assert max(runs.values()) == 1, f"these ran twice: {runs - Counter(set(runs))}"
    assert {run.split(".")[0] for run in runs} <= set(jobs), "a job ran that has no record"
    assert set(words(share, "submitted")) <= set(jobs), "an acknowledged job is missing"
    assert sum(bool(job["batch"]) for job in jobs.values()) >= sum(map(int, words(share, "mapped")))
    assert all(jobs[job]["state"] == "succeeded" for job in words(share, "succeeded"))
    for number, job in jobs.items():
        assert job["attempt"] == 1 and job["state"] in ("succeeded", "lost"), job
        assert job["state"] == "lost" or f"{number}.1" in runs, job
    return [job for job in jobs.values() if job["state"] == "lost"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="one with fault points")
    parser.add_argument("--cuts", type=int, default=9)
    options = parser.parse_args()
    chance, earlier, windows = random.Random(1), 0, 0
    with virtual_machine(options.build) as virtual:
        machine = Machine(virtual)
        machine.boot(wide=True)
        for cut in range(1, options.cuts + 1):
            machine.cut_after(chance.randint(ITEMS // 5, ITEMS * 2 // 3))
            machine.boot(wide=cut % 3 != 2)
            lost = check(machine)[earlier:]
            ahead = sum("may never have started" in job["reason"] for job in lost)
            print(f"cut {cut}: {len(lost)} lost, {ahead} of them in the window", flush=True)
            assert ahead <= WINDOW and len(lost) - ahead <= WORKERS
            earlier, windows = earlier + len(lost), windows + ahead
        ran, told = (len(words(machine.share, name)) for name in ("runs.*", "succeeded"))
        print(f"{ran:,} jobs ran, none twice. No acknowledged job is missing, and none of the "
              f"{told} results that a client was told")
    assert windows > 0 and told > 0, "no job started ahead, or no result was told"


if __name__ == "__main__":
    main()
