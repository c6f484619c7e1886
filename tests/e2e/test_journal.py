"""Under `sync: periodic` most commits are entries in poold.journal until the next flush."""

import os
import resource

import pytest

from harness import wait_for
from harness.crashing import one_worker

ODD = {"name": "it's; --\n", "cwd": {"base64": "L//+"}, "stdin": "\0';"}


def held(daemon, **fields):
    return daemon.submit(["true"], hold=True, **fields)


def ids(daemon):
    return [job["id"] for job in daemon.call("job.list")["jobs"]]


def journal(daemon):
    return daemon.state / "poold.journal"


def crash_with_entries(daemon):
    """Returns the ids of the jobs. The last three are in the journal alone, as mark-1 to mark-3."""
    while True:
        daemon.start(one_worker(sync="periodic"))
        held(daemon)
        for number in (1, 2, 3):
            held(daemon, key=f"mark-{number}-{daemon.pid}")
        jobs, mark = ids(daemon), f"mark-1-{daemon.pid}".encode()
        daemon.kill()
        # Otherwise the timer's flush came in between.
        if mark not in (daemon.state / "poold.db-wal").read_bytes():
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
    daemon.start(one_worker(sync="periodic"))
    held(daemon)
    job = daemon.submit(["cat"], hold=True, **{**ODD, "cwd": "/"})
    record = daemon.job(held(daemon, **ODD))
    daemon.kill()
    assert daemon.start().job(record["id"]) == record
    daemon.call("job.release", ids=[job])
    daemon.wait(job)
    assert daemon.output(job) == ODD["stdin"].encode()


@pytest.mark.parametrize("crash", [False, True])
def test_entries_outlast_a_database_that_cannot_be_written(daemon, crash):
    daemon.start(one_worker(sync="periodic"))
    jobs = [held(daemon)]
    size = os.path.getsize(daemon.state / "poold.db-wal")
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    # Each is acknowledged, unless the flush that cannot work has already come.
    for request in [daemon.rpc.send("job.submit", argv=["true"], hold=True) for _ in range(2)]:
        reply = daemon.rpc.reply(request)
        jobs += [reply["result"]["id"]] if "result" in reply else []
    wait_for(lambda: "nothing is taken or started" in daemon.log_text())
    assert ids(daemon) == jobs
    if crash:
        daemon.kill()
        daemon.start()
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_for(lambda: daemon.call("daemon.info")["state"] == "running")
    daemon.restart()
    assert ids(daemon) == jobs
