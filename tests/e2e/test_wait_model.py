"""Keys, batches, dependencies, retries, prune and restarts at random, with real waits under way.

The jobs themselves write down each start and end, so the checks do not rest on the daemon's word:
`wait` exits 0 only if all that it selected succeeded, and no job starts before what it depends on.
"""

import contextlib
import random
from collections import defaultdict

import pytest

from harness import DEADLINE, RpcError, wait_for
from harness.waits import start_wait

BATCHES = ["a", "b"]
KEYS = ["k1", "k2", "k3"]
# A job fails until it has a file. One that has succeeded is never run again.
COMMAND = ('j=$POOLD_JOB_ID; echo start $j >>diary; test -e good$j; code=$?; '
           'echo end$code $j >>diary; exit $code')


class World:
    """The pool is paused but during run(), so a job's file is there before it can start."""

    def __init__(self, daemon, rng):
        self.daemon, self.rng = daemon, rng
        self.needs = {}  # by job: those that must have succeeded first
        self.members = defaultdict(set)  # of the latest batch of each name
        self.waits = []
        self.codes = set()  # that they have exited with

    def diary(self):
        lines = (self.daemon.folder / "diary").read_text().splitlines()
        return [(what, int(job)) for what, job in map(str.split, lines)]

    def some_jobs(self, most, **selector):
        ids = [job["id"] for job in self.daemon.call("job.list", **selector)["jobs"]][-10:]
        return self.rng.sample(ids, min(len(ids), most))

    def submit(self):
        after = self.some_jobs(self.rng.choice([0, 0, 1]))
        needs = set(after)
        if self.rng.random() < 0.3:
            name = self.rng.choice(BATCHES)
            after, needs = [*after, f"@{name}"], needs | self.members[name]
        batch = self.rng.choice([*BATCHES, None])
        job = self.daemon.submit(COMMAND, after=after, batch=batch,
                                 key=self.rng.choice([*KEYS, None, None]))
        self.members[batch].add(job)
        if self.needs.setdefault(job, needs) is needs and self.rng.random() < 0.7:
            (self.daemon.folder / f"good{job}").touch()

    def open_batch(self, name=None):
        name = name or self.rng.choice(BATCHES)
        self.daemon.call("batch.open", name=name)
        self.members[name] = set()

    def run(self):
        self.end_waits([each for each in self.waits if each[0].poll() is not None])
        self.daemon.call("pool.resume", pool="default")
        wait_for(lambda: self.daemon.count(state=["unfinished"]) == 0)
        self.daemon.call("pool.pause", pool="default")
        self.end_waits(list(self.waits))

    def retry(self):
        for job in self.some_jobs(1, state=["failed"]):
            (self.daemon.folder / f"good{job}").touch()
            self.daemon.call("job.retry", ids=[job])

    def prune(self):
        self.daemon.call("job.prune", ids=self.some_jobs(4))

    def restart(self):
        self.daemon.kill()
        self.daemon.start()

    def wait(self):
        name = self.rng.choice([*BATCHES, None, None])
        selected = set(self.members[name] if name else self.some_jobs(3))
        if not selected:
            return
        client = start_wait(self.daemon, *(["-b", name] if name else selected))
        self.waits.append((client, selected, name))

    def end_waits(self, waits):
        for client, selected, batch in waits:
            self.waits.remove((client, selected, batch))
            said = client.communicate(timeout=DEADLINE)[1]
            failed = selected - {job for what, job in self.diary() if what == "end0"}
            assert client.returncode in ((1,) if failed else (0, 1)), (selected, batch, said)
            self.codes.add(client.returncode)

    def check_order(self):
        succeeded = set()
        for what, job in self.diary():
            assert what != "start" or self.needs[job] <= succeeded, (job, self.needs[job])
            succeeded |= {job} if what == "end0" else set()


@pytest.mark.parametrize("seed", range(6))
def test_wait_and_dependencies_keep_their_word(daemon, seed):
    world = World(daemon, random.Random(seed))
    daemon.start({"daemon": {"sync": "periodic"}, "pools": {"default": {"max_size": 2}}})
    daemon.call("pool.pause", pool="default")
    (daemon.folder / "diary").touch()
    for name in BATCHES:
        world.open_batch(name)
    weights = {world.submit: 12, world.open_batch: 3, world.run: 3, world.retry: 3, world.prune: 4,
               world.restart: 2, world.wait: 5}
    try:
        for step in world.rng.choices(list(weights), list(weights.values()), k=150):
            step()
        world.run()
    finally:
        with contextlib.suppress(OSError, RpcError):
            daemon.call("job.cancel", all=True)
        for client, *_ in world.waits:
            client.communicate(timeout=DEADLINE)
    world.check_order()
    assert world.codes == {0, 1}
