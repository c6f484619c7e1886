"""Power loss, played out from a trace of the daemon's writes.

At a chosen moment a disk holds what was written before each file's last finished flush, and any
part of the later writes. A new daemon is started on each such disk."""

import contextlib
import random
import re
import shutil
import sqlite3

import pytest

from harness.crashing import fault, lines
from harness.tracing import Trace

FILES = ("poold.db", "poold.db-wal", "poold.mark")
BLOCK = 4096

pytestmark = pytest.mark.build("faults")


def pieces(call):
    """A write as (offset, bytes) for each block that it touches; a truncation as (size, None)."""
    if call.name == "ftruncate":
        return [(int(re.match(r"[^,]*, (\d+)", call.text)[1]), None)]
    first, last = call.text.index('"'), call.text.rindex('"')
    data = call.text[first + 1:last].encode().decode("unicode_escape").encode("latin-1")
    offset = int(re.match(r", \d+, (\d+)", call.text[last + 1:])[1])
    cuts = [0, *range(BLOCK - offset % BLOCK, len(data), BLOCK), len(data)]
    return [(offset + start, data[start:end]) for start, end in zip(cuts, cuts[1:])]


def apply(image, changes):
    for offset, data in changes:
        image += bytes(max(0, offset - len(image)))
        if data is None:
            del image[offset:]
        else:
            image[offset:offset + len(data)] = data
    return image


def some_of(changes, chance):
    start = chance.randint(0, len(changes))
    return chance.choice([[], changes, changes[:start], changes[start:],
                          [change for change in changes if chance.random() < 0.8]])


class Disk:
    def __init__(self, daemon):
        self.flushed = {name: bytearray() for name in FILES}
        for name in ("poold.db", "poold.mark"):
            self.flushed[name] += (daemon.state / name).read_bytes()
        self.unflushed = {name: [] for name in FILES}

    def take(self, call):
        if call.file not in FILES:
            return
        writes = self.unflushed[call.file]
        if not call.is_flush:
            writes.append((call.ended, pieces(call)))
        while call.is_flush and writes and writes[0][0] < call.began:
            apply(self.flushed[call.file], writes.pop(0)[1])

    def lose_power(self, folder, chance):
        shutil.rmtree(folder)
        folder.mkdir(0o700)
        for name in FILES:
            changes = [piece for _, write in self.unflushed[name] for piece in write]
            (folder / name).write_bytes(apply(self.flushed[name].copy(), some_of(changes, chance)))


def work(daemon):
    """Submits of every size, which fill SQLite's log."""
    noise, other = random.Random(1), daemon.connect()
    for size in [100, 40000, 100, 300000, 100, 90000, 90000, 90000] * 9:
        params = daemon.params(["true"], hold=True, stdin=noise.randbytes(size // 2).hex())
        request = other.send("job.submit", **params)
        daemon.submit(["true"], hold=True)
        other.result(request)


def boot(daemon, config=None):
    """Returns the jobs. Power loss is no damage, so the daemon must miss nothing."""
    jobs = daemon.start(config, env=fault(daemon, "same-boot:1:fail")).call("job.list", limit=1000)
    assert daemon.call("daemon.info")["missing"] is None
    daemon.stop()
    return jobs["jobs"]


def stored_jobs(daemon):
    """The database must be sound, and have every job up to the last."""
    jobs = [job["id"] for job in boot(daemon)]
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert jobs == list(range(1, len(jobs) + 1))
    return len(jobs)


def losses(daemon, sync, moments):
    """Yields how many acknowledged jobs are missing, for each time that the power goes."""
    daemon.start().stop()
    disk, chance, acknowledged = Disk(daemon), random.Random(2), 0
    trace = Trace(daemon, sync, "pwrite64,ftruncate,sendto", delay_us=1000)
    work(daemon)
    calls = sorted(trace.finish(), key=lambda call: call.ended)
    # Most is at stake just before a flush ends, and above all around a checkpoint.
    flushes = [call for call in calls if call.is_flush and call.file in FILES]
    cut = next(flush for flush in flushes if flush.file == "poold.db")
    near_cut = sorted(flushes, key=lambda flush: abs(flushes.index(flush) - sum(
        other.ended < cut.ended for other in flushes)))[:6]
    chosen = [call.ended for call in chance.choices(flushes, k=moments) + near_cut * 3]
    for call in calls:
        for _ in range(chosen.count(call.ended)):
            disk.lose_power(daemon.state, chance)
            yield max(0, acknowledged - stored_jobs(daemon))
        disk.take(call)
        acknowledged = max([acknowledged, *call.acknowledged])


def test_under_always_no_acknowledged_job_is_lost(daemon):
    assert set(losses(daemon, "always", 50)) == {0}


def test_under_periodic_only_the_latest_jobs_are_lost(daemon):
    assert max(losses(daemon, "periodic", 12)) > 0


@pytest.mark.parametrize("start_ahead", [64, 5, 0])
def test_short_jobs_are_lost_within_the_window_and_never_queued_again(daemon, folder, start_ahead):
    daemon.start().stop()
    disk, chance, delay = Disk(daemon), random.Random(3), 0.02
    trace = Trace(daemon, "always", "pwrite64,ftruncate", delay_us=int(delay * 1e6))
    daemon.reload({"daemon": {"start_ahead": start_ahead}, "pools": {"p": {"max_size": 1}}})
    job = {"command": "date +$POOLD_JOB_ID,%s.%N >>runs", "pool": "p"}
    daemon.call("job.await", ids=daemon.submit_many([job] * (30 + 5 * start_ahead)))
    calls = sorted(trace.finish(), key=lambda call: call.ended)
    runs = [line.split(",") for line in lines(folder / "runs")]
    flushes = [call for call in calls if call.is_flush and call.file in FILES]
    chosen, most_lost = chance.sample(flushes, min(len(flushes), 12)), 0
    for call in calls:
        if call in chosen:
            disk.lose_power(daemon.state, chance)
            jobs = boot(daemon, {})  # without their pool, so that none starts
            ran = {int(job) for job, at in runs if float(at) < call.time + delay}
            assert ran <= {job["id"] for job in jobs if job["state"] in ("succeeded", "lost")}
            lost = [job for job in jobs if job["state"] == "lost"]
            assert sum("may never have started" not in job["reason"] for job in lost) <= 1
            most_lost = max(most_lost, len(lost))
        disk.take(call)
    assert min(start_ahead, 2) <= most_lost <= start_ahead + 1
