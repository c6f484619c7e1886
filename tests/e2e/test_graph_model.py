"""Random graphs and commands, checked after each step against a model of the rules."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

from harness import wait_for

BATCHES = ["a", "b"]
# Fails unless its file is there. The model decides that before the job can start.
COMMAND = 'test -e "good$POOLD_JOB_ID"'


@dataclass
class Job:
    after: set
    after_any: set
    batch: str
    held: bool
    good: bool
    state: str = "waiting"
    attempt: int = 0
    pruned: bool = False
    ended: bool = False

    def can_start(self):
        return not self.ended or self.state == "skipped"


class Model:
    """Jobs run only inside run(), as the pool is paused at other times."""

    def __init__(self):
        self.jobs = {}

    def kept(self):
        return {n: job for n, job in self.jobs.items() if not job.pruned}

    def is_broken(self, job):
        return any(self.jobs[n].ended and self.jobs[n].state != "succeeded" for n in job.after)

    def settle(self):
        """One pass is enough, since a job depends only on earlier ones."""
        for job in self.kept().values():
            if job.state in ("waiting", "queued", "skipped"):
                pending = not all(self.jobs[n].ended for n in job.after | job.after_any)
                job.ended = self.is_broken(job)
                job.state = ("skipped" if job.ended else
                             "waiting" if pending or job.held else "queued")

    def run(self):
        while job := next((job for job in self.kept().values() if job.state == "queued"), None):
            job.state, job.ended = "succeeded" if job.good else "failed", True
            job.attempt += 1
            self.settle()

    def cancel(self, n):
        job = self.jobs[n]
        applies = job.can_start()
        if applies:
            job.state, job.ended, job.held = "cancelled", True, False
        return applies

    def retry(self, n):
        job = self.jobs[n]
        applies = job.ended and not self.is_broken(job)
        if applies:
            job.state, job.ended = "waiting", False
        return applies

    def hold(self, n):
        job = self.jobs[n]
        job.held |= job.can_start()
        return job.can_start()

    def release(self, n):
        job = self.jobs[n]
        applies = job.held and job.can_start()
        job.held &= not applies
        return applies

    def prune(self, n):
        self.jobs[n].pruned = self.jobs[n].ended and not any(
            n in job.after | job.after_any for job in self.kept().values() if not job.ended)
        return self.jobs[n].pruned


def draw_dependencies(rng, model):
    """As they are sent, and the jobs that they stand for."""
    recent = list(model.kept())[-8:]
    ids = rng.sample(recent, min(len(recent), rng.choice([0, 0, 1, 1, 2])))
    if rng.random() < 0.85:
        return ids, set(ids)
    batch = rng.choice(BATCHES)
    return [*ids, f"@{batch}"], {*ids, *(n for n, j in model.jobs.items() if j.batch == batch)}


def submit(daemon, rng, model):
    after, after_any = draw_dependencies(rng, model), draw_dependencies(rng, model)
    job = Job(after[1], after_any[1], rng.choice([*BATCHES, "", "", ""]),
              held=rng.random() < 0.1, good=rng.random() < 0.7)
    n = daemon.submit(COMMAND, after=after[0], after_any=after_any[0], hold=job.held,
                      **({"batch": job.batch} if job.batch else {}))
    assert n == len(model.jobs) + 1
    model.jobs[n] = job
    if job.good:
        (daemon.folder / f"good{n}").touch()


def change(daemon, rng, model, action):
    n = rng.choice(list(model.kept())[-rng.choice([6, 100]):])
    if action == "retry":
        n = rng.choice([n, *(n for n, job in model.kept().items()
                             if job.state in ("failed", "cancelled"))])
        model.jobs[n].good = True
        (daemon.folder / f"good{n}").touch()
    assert daemon.call(f"job.{action}", ids=[n])["count"] == getattr(model, action)(n), (action, n)


def check(daemon, model):
    def seen():
        jobs = daemon.call("job.list")["jobs"]
        return {job["id"]: (job["state"], job["attempt"]) for job in jobs}

    model.settle()
    expected = {n: (job.state, job.attempt) for n, job in model.kept().items()}
    try:
        wait_for(lambda: seen() == expected)
    except AssertionError:
        assert seen() == expected
    for name in BATCHES:
        totals = Counter(job.state for job in model.jobs.values() if job.batch == name)
        batch = daemon.call("batch.get", batch=name)
        assert {state: batch[state] for state in totals} == totals
        assert batch["total"] == totals.total()
    totals, pool = Counter(state for state, _ in expected.values()), daemon.pool()
    assert (pool["waiting"], pool["queued"]) == (totals["waiting"], totals["queued"])


@pytest.mark.parametrize("seed", range(4))
def test_a_random_graph_follows_the_model(daemon, seed):
    rng, model = random.Random(seed), Model()
    daemon.start({"daemon": {"sync": "periodic"}, "pools": {"default": {"max_size": 2}}})
    daemon.call("pool.pause", pool="default")
    for name in BATCHES:
        daemon.call("batch.open", name=name)
    weights = {"submit": 12, "run": 3, "cancel": 2, "retry": 6, "hold": 2, "release": 3,
               "prune": 3, "crash": 1}
    for action in rng.choices(list(weights), list(weights.values()), k=150):
        if action == "submit" or not model.kept():
            submit(daemon, rng, model)
        elif action == "run":
            daemon.call("pool.resume", pool="default")
            model.run()
            check(daemon, model)
            daemon.call("pool.pause", pool="default")
        elif action == "crash":
            daemon.kill()
            daemon.start()
        else:
            change(daemon, rng, model, action)
        check(daemon, model)
