"""Replays through the daemon, with real jobs, what a real ThreadPoolExecutor did.

$POOLD_TRACES names the file. Each scenario has a pool of its own, and they share a few daemons.
"""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import ROOT, RpcError

TRACES = Path(os.environ.get("POOLD_TRACES", ROOT / "tests/jdk/traces.jsonl"))
SCENARIOS = [json.loads(line) for line in TRACES.read_text().splitlines() if line.strip()]
SHARE = 25


class Replay:
    """Job numbers are the trace's; ids are the daemon's."""

    def __init__(self, daemon, pool):
        self.daemon = daemon
        self.pool = pool
        self.ids = {}

    def call(self, method, **params):
        return self.daemon.call(method, pool=self.pool, **params)

    def numbers(self, ids):
        number_of = {job: number for number, job in self.ids.items()}
        return [number_of[job] for job in ids]

    def listed(self, state):
        jobs = self.call("job.list", state=[state], order="run")["jobs"]
        return self.numbers(job["id"] for job in jobs)

    def submit(self, job, **fields):
        try:
            result = self.call("job.submit", argv=["sleep", "600"], cwd="/", caller_can_run=True,
                               **fields)
        except RpcError as error:
            return {"outcome": error.reason, "evicted": []}
        self.ids[job] = result["id"]
        if result["outcome"] == "caller-runs":
            assert self.daemon.call("job.report", id=result["id"], exit_code=0)["worker"] is None
        dropped = [result["id"]] if result["outcome"] == "discarded" else result["evicted"]
        assert all(self.daemon.job(each)["state"] == "discarded" for each in dropped)
        return {"outcome": result["outcome"], "evicted": self.numbers(result["evicted"])}

    def finish(self, job):
        """A signal ends the process from outside: to the pool, the job ends of itself."""
        self.daemon.call("job.signal", ids=[self.ids[job]], signal="TERM")
        assert self.daemon.wait(self.ids[job])["signal"] == signal.SIGTERM

    def resize(self, **sizes):
        self.call("pool.update", **sizes)

    def prestart(self):
        self.call("pool.prestart")

    def shutdown(self):
        self.call("pool.shutdown")

    def shutdown_now(self):
        queued = self.listed("queued")
        self.call("pool.shutdown", now=True)
        self.call("pool.wait")
        records = {job: self.daemon.job(self.ids[job]) for job in queued}
        return {"drained": [job for job, record in records.items()
                            if (record["state"], record["attempt"]) == ("cancelled", 0)]}

    def observe(self):
        pool = self.call("pool.get")
        seen = {key: pool[key] for key in ("workers", "largest", "completed", "state")}
        seen.update(running=sorted(self.listed("running")), queued=self.listed("queued"))
        assert (pool["running"], pool["queued"]) == (len(seen["running"]), len(seen["queued"]))
        return seen

    def play(self, steps):
        for index, step in enumerate(steps, 1):
            arguments = {key: value for key, value in step.items() if key not in ("op", "expect")}
            answer = getattr(self, step["op"])(**arguments) or {}
            assert {**answer, **self.observe()} == step["expect"], f"{self.pool}, step {index}"
        self.shutdown_now()


def settings_of(scenario):
    given = {key: value for key, value in scenario["pool"].items() if value is not None}
    return {**given, "keep_alive": "1h"}


@pytest.mark.parametrize("first", range(0, max(len(SCENARIOS), 1), SHARE))
def test_every_step_matches(daemon, first):
    scenarios = SCENARIOS[first:first + SHARE]
    assert scenarios
    daemon.start({"daemon": {"sync": "periodic"},
                  "pools": {each["name"]: settings_of(each) for each in scenarios}})
    for each in scenarios:
        Replay(daemon, each["name"]).play(each["steps"])
