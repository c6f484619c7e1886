"""Power loss, played out from a trace of the daemon's writes.

At a chosen moment a disk holds what was written before each file's last finished flush, and any
part of the later writes. A new daemon is started on each such disk."""

import contextlib
import random
import re
import shutil
import sqlite3

import pytest

from harness.tracing import Trace

FILES = ("poold.db", "poold.db-wal", "poold.journal")
BLOCK = 4096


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
        self.flushed["poold.db"] += (daemon.state / "poold.db").read_bytes()
        self.flushed["poold.journal"] += (daemon.state / "poold.journal").read_bytes()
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
    """Submits of every size, which fill the journal many times and SQLite's log once."""
    noise, other = random.Random(1), daemon.connect()
    for size in [100, 40000, 100, 300000, 100, 90000, 90000, 90000] * 9:
        params = daemon.params(["true"], hold=True, stdin=noise.randbytes(size // 2).hex())
        request = other.send("job.submit", **params)
        daemon.submit(["true"], hold=True)
        other.result(request)


def stored_jobs(daemon):
    """The database must be sound, and have every job up to the last."""
    jobs = [job["id"] for job in daemon.start().call("job.list", limit=1000)["jobs"]]
    daemon.stop()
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
    # Most is at stake just before a flush ends, and above all around the cut of the log.
    flushes = [call for call in calls if call.is_flush and call.file in FILES]
    cut = next(call for call in calls if call.name == "ftruncate" and call.file == "poold.db-wal")
    near_cut = sorted(flushes, key=lambda flush: abs(flushes.index(flush) - sum(
        other.ended < cut.ended for other in flushes)))[:6]
    chosen = [call.ended for call in chance.sample(flushes, moments) + near_cut * 3]
    for call in calls:
        for _ in range(chosen.count(call.ended)):
            disk.lose_power(daemon.state, chance)
            yield max(0, acknowledged - stored_jobs(daemon))
        disk.take(call)
        acknowledged = max([acknowledged, *call.acknowledged])


@pytest.mark.build("release")
def test_under_always_no_acknowledged_job_is_lost(daemon):
    assert set(losses(daemon, "always", 50)) == {0}


@pytest.mark.build("release")
def test_under_periodic_only_the_latest_jobs_are_lost(daemon):
    assert max(losses(daemon, "periodic", 12)) > 0
