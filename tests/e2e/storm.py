"""Kills at random moments while jobs flow, then holds the records against what the jobs wrote.

Each attempt appends its token, id and attempt number to one file. The seed fixes the jobs and the
choice of victims and moments; where in its work a victim then is, is up to the scheduler.
"""

import contextlib
import random
import time
from collections import Counter
from dataclasses import dataclass
from typing import Iterator

import psutil

from harness import Daemon, Json, processes
from harness.crashing import lines

WORKERS = 4
VICTIMS = ["daemon", "both", "worker"]
JOB = 'echo "$1 $POOLD_JOB_ID $POOLD_ATTEMPT" >>runs; $3; exit $2'


@dataclass
class Plan:
    token: int
    code: int
    action: str
    retries: int
    may_be_lost: bool
    id: int = 0  # once acknowledged


@dataclass
class Sample:
    """The daemon, just before a kill."""
    memory: int
    descriptors: int


class Storm:
    def __init__(self, daemon: Daemon, seed: int, sync: str) -> None:
        self.daemon = daemon
        self.random = random.Random(seed)
        self.plans: list[Plan] = []
        self.workers_killed = 0
        daemon.start({"daemon": {"sync": sync}, "pools": {"default": {"max_size": WORKERS}}})

    def blow(self, victim: str, kills: int, jobs: int) -> list[Sample]:
        """Returns once all of these jobs have ended."""
        first = len(self.plans)
        samples = [self._round(victim, jobs * (n + 1) // kills - jobs * n // kills)
                   for n in range(kills)]
        self.daemon.call("job.await", ids=[[self.plans[first].id, self._last_id()]])
        return samples

    def _last_id(self) -> int:
        return max(plan.id for plan in self.plans)

    def _plan(self, victim: str) -> Plan:
        token = len(self.plans)
        action = self.random.choices([":", f"echo {token}", "sleep 0.02"], [88, 10, 2])[0]
        self.plans.append(Plan(token, self.random.choice([0, 0, 0, 1, 7]), action,
                               int(self.random.random() < 0.1), victim != "daemon"))
        return self.plans[-1]

    def _send(self, plans: list[Plan]) -> list[tuple[Plan, int]]:
        return [(plan, self.daemon.rpc.send("job.submit", **self.daemon.params(
            JOB, args=[str(plan.token), str(plan.code), plan.action], retries=plan.retries,
            retry_delay=0, client="storm", seq=plan.token))) for plan in plans]

    def _collect(self, sent: list[tuple[Plan, int]]) -> None:
        for plan, request in sent:
            plan.id = self.daemon.rpc.result(request)["id"]

    def _round(self, victim: str, count: int) -> Sample:
        """The kill comes while the early jobs run and the late ones are being submitted."""
        plans = [self._plan(victim) for _ in range(count)]
        split = self.random.randint(1, count)
        self._collect(self._send(plans[:split]))
        self.daemon.wait(self.random.choice(plans[:split]).id)
        workers = self._workers() if victim != "daemon" else []
        doomed = self.random.sample(workers, min(len(workers), self.random.randint(1, 2)))
        process = psutil.Process(self.daemon.pid)
        memory = process.memory_info()
        sample = Sample(memory.rss - memory.shared, process.num_fds())
        sent = self._send(plans[split:])
        time.sleep(self.random.random() * 0.004)
        # Or an idle one would see the daemon go and begin to exit, and a kill during the
        # sanitizer's leak check makes that report an error.
        for worker in doomed:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.suspend()
        if victim != "worker":
            process.kill()
        for worker in doomed:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()
                self.workers_killed += 1
        with contextlib.suppress(ConnectionError):
            self._collect(sent)
        if victim != "worker":
            self._replace_daemon()
        self._collect(self._send([plan for plan in plans if not plan.id]))
        return sample

    def _workers(self) -> list[psutil.Process]:
        found = []
        for worker in self.daemon.pool()["worker_list"]:
            with contextlib.suppress(psutil.NoSuchProcess):
                if (worker["pid"] or 0) > 1:
                    found.append(psutil.Process(worker["pid"]))
        return found

    def _replace_daemon(self) -> None:
        self.daemon.rpc.close()
        self.daemon.kill()
        processes.reap_children()
        self.daemon.start()

    def _records(self) -> Iterator[Json]:
        page = self.daemon.call("job.list")
        yield from page["jobs"]
        while page["cursor"]:
            page = self.daemon.call("job.list", cursor=page["cursor"])
            yield from page["jobs"]

    def check(self) -> Counter[str]:
        """Fails on any broken promise. Returns the number of jobs in each state."""
        runs: dict[tuple[int, int], list[int]] = {}
        for line in lines(self.daemon.folder / "runs"):
            token, job, attempt = map(int, line.split())
            runs.setdefault((token, job), []).append(attempt)
        states: Counter[str] = Counter()
        unseen = {plan.id: plan for plan in self.plans}
        assert len(unseen) == len(self.plans), "an id was given twice"
        attempts = 0
        for record in self._records():
            assert record["id"] in unseen, f"a submit was doubled: {record}"
            plan = unseen.pop(record["id"])
            self._check_job(plan, record, runs.pop((plan.token, plan.id), []))
            states[record["state"]] += 1
            attempts += record["attempt"]
        assert not unseen, f"acknowledged jobs are missing: {sorted(unseen)}"
        assert not runs, f"jobs ran that have no record: {runs}"
        assert states["lost"] <= self.workers_killed, "more jobs were lost than workers killed"
        assert self.daemon.pool()["completed"] == attempts, "the pool's counter is off"
        return states

    def _check_job(self, plan: Plan, record: Json, ran: list[int]) -> None:
        story = f"{plan} ran attempts {ran}, and its record is {record}"
        last = record["attempt"]
        assert record["args"][0] == str(plan.token), story
        assert ran == sorted(set(ran)) and set(ran) <= set(range(1, last + 1)), story
        if record["state"] == "lost":
            assert plan.may_be_lost and last == 1 + plan.retries, story
            return
        assert record["state"] == ("failed" if plan.code else "succeeded"), story
        assert record["exit_code"] == plan.code and last in ran, story
        if plan.code or not plan.may_be_lost:
            assert last == 1 + (plan.retries if plan.code else 0), story
        assert plan.may_be_lost or len(ran) == last, story
        if plan.action.startswith("echo"):
            assert self.daemon.output(plan.id) == b"%d\n" % plan.token, story
