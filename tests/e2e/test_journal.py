"""Most commits are entries in poold.journal, until it is full."""

import contextlib
import os
import resource
import sqlite3
import struct

import pytest

from harness import wait_for
from harness.crashing import fnv, one_worker
from make_fixture import FORMATS

ODD = {"name": "it's; --\n", "cwd": {"base64": "L//+"}, "stdin": "\0';"}


def held(daemon, **fields):
    return daemon.submit(["true"], hold=True, **fields)


def ids(daemon):
    return [job["id"] for job in daemon.call("job.list")["jobs"]]


def journal(daemon):
    return daemon.state / "poold.journal"


def crash_with_entries(daemon):
    """Returns the ids of the jobs. The last three are in the journal alone, as mark-1 to mark-3."""
    held(daemon.start(one_worker()))
    for number in (1, 2, 3):
        held(daemon, key=f"mark-{number}")
    jobs = ids(daemon)
    daemon.kill()
    assert b"mark-" not in (daemon.state / "poold.db-wal").read_bytes()
    return jobs


def test_entries_are_replayed_once_however_often_the_daemon_dies(daemon):
    jobs = crash_with_entries(daemon)
    for sync in ("periodic", "always", "periodic"):
        daemon.start(one_worker(sync=sync))
        assert (ids(daemon), daemon.pool()["waiting"]) == (jobs, len(jobs))
        daemon.kill()


def test_a_torn_entry_is_dropped_with_those_after_it(daemon):
    jobs = crash_with_entries(daemon)
    journal(daemon).write_bytes(journal(daemon).read_bytes().replace(b"mark-2", b"mark-9"))
    assert ids(daemon.start()) == jobs[:-2]


def test_entries_are_not_replayed_onto_another_state(daemon):
    jobs = crash_with_entries(daemon)
    old = journal(daemon).read_bytes()
    daemon.start().call("job.cancel", all=True)
    daemon.call("job.prune", ids=jobs[-3:])
    daemon.stop()
    journal(daemon).write_bytes(old)
    assert ids(daemon.start()) == jobs[:-3]


def test_users_text_comes_back_from_an_entry_as_it_was(daemon):
    daemon.start(one_worker())
    held(daemon)
    job = daemon.submit(["cat"], hold=True, **{**ODD, "cwd": "/"})
    record = daemon.job(held(daemon, **ODD))
    daemon.kill()
    assert daemon.start().job(record["id"]) == record
    daemon.call("job.release", ids=[job])
    daemon.wait(job)
    assert daemon.output(job) == ODD["stdin"].encode()


def string(data):
    return struct.pack("=I", len(data)) + data


def test_the_layout_of_entries_stays_readable(daemon):
    job = held(daemon.start())
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        [[last]] = database.execute("SELECT value FROM meta WHERE name = 'journal_seed'")
    update = b"UPDATE jobs SET name = ?, cwd = ?, key = ? WHERE id = ?"
    entries = b""
    for text, name in ((update, b"first"), (b"", b"second")):
        body = (b"\7" + string(text) + b"\4" + b"\2" + string(name) + b"\3" + string(b"/a")
                + b"\0" + b"\1" + struct.pack("=q", job))
        last = fnv(struct.pack("=QQ", last % 2**64, fnv(body))) | 1
        entries += struct.pack("=QQ", last, len(body)) + body
    journal(daemon).write_bytes(entries)
    record = daemon.start().job(job)
    assert (record["name"], record["cwd"], record["key"]) == ("second", "/a", None)


def test_entries_of_an_older_format_are_replayed_before_the_migration(daemon):
    fixture = FORMATS / "2"
    daemon.state.mkdir(0o700)
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        database.executescript((fixture / "poold.sql").read_text())
        database.executescript(f"UPDATE jobs SET uid = {os.getuid()}")
        [[seed]] = database.execute("SELECT value FROM meta WHERE name = 'journal_seed'")
        names = [column[1] for column in database.execute("PRAGMA table_info(jobs)")]
    # It gives a value for each column of format 2, and so would fail after the migration.
    values = ", ".join("'replayed'" if name == "name" else name for name in names)
    body = b"\0" + string(f"REPLACE INTO jobs SELECT {values} FROM jobs WHERE id = 1".encode())
    body += b"\0"
    total = fnv(struct.pack("=QQ", seed % 2**64, fnv(body))) | 1
    journal(daemon).write_bytes(struct.pack("=QQ", total, len(body)) + body)
    assert daemon.start((fixture / "poold.yaml").read_text()).job(1)["name"] == "replayed"


def test_a_prune_or_a_stop_leaves_nothing_in_it(daemon):
    daemon.start()
    for end in (lambda: daemon.call("job.prune", all=True), daemon.stop):
        daemon.run(["true"])
        daemon.run(["true"], stdin="hunter2" * 2000)
        assert b"hunter2" in journal(daemon).read_bytes()
        end()
        assert b"hunter2" not in journal(daemon).read_bytes()


@pytest.mark.parametrize("crash", [False, True])
def test_entries_outlast_a_database_that_cannot_be_written(daemon, crash):
    daemon.start(one_worker())
    jobs = [held(daemon), held(daemon)]
    size = os.path.getsize(daemon.state / "poold.db-wal")
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    jobs.append(held(daemon))
    too_large = daemon.params(["true"], stdin="x" * 300000)
    assert daemon.rpc.error("job.submit", **too_large).reason == "unavailable"
    assert ids(daemon) == jobs
    if crash:
        daemon.kill()
        daemon.start()
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_for(lambda: daemon.call("daemon.info")["state"] == "running")
    daemon.restart()
    assert ids(daemon) == jobs
