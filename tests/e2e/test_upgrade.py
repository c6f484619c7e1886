"""A daemon takes over from one of the first release: its files, and its workers that still run.

upgrade/ is what that release left when it was killed with three jobs running. The jobs from 13 on
are in its journal alone. Afterwards the job "ended" exited 3, "on slurm" exited 4, and the worker
of "lost" was killed. The pid of that job is cleared in its record, so that no test can signal it.
"""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import sqlite3
import struct
import subprocess
from pathlib import Path

import pytest

from harness import DEADLINE, wait_for
from harness.crashing import fnv, install, kill, one_worker, verdict, wait_gone, worker_of
from make_fixture import assert_holds

FIXTURE = Path(__file__).resolve().parent / "upgrade"
INTENT_HEADER_BYTES = 136


def restore_slurm_job(daemon):
    """Puts the job's folder in a spool of our own. Slurm has forgotten the job by now."""
    [intent] = (daemon.state / "slurm").iterdir()
    old = intent.read_bytes()
    header, folder = old[:INTENT_HEADER_BYTES], old[INTENT_HEADER_BYTES:]
    intent.write_bytes(header + bytes(daemon.folder) + folder)
    attempt = daemon.folder / folder.decode().strip("/\0")
    shutil.copytree(FIXTURE / "spool", attempt)
    (attempt / "claim").symlink_to("the wrapper")
    (daemon.folder / "bin").mkdir()
    (daemon.folder / "bin/squeue").symlink_to("/bin/true")


@pytest.fixture
def expected(daemon):
    """Starts the daemon on the old folder. Returns what the old daemon last said of it."""
    shutil.copytree(FIXTURE / "state", daemon.state)
    daemon.state.chmod(0o700)
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        database.executescript((FIXTURE / "poold.sql").read_text())
        for table in ["jobs", "batches", "schedules"]:
            database.execute(f"UPDATE {table} SET uid = ?", [os.getuid()])
        database.commit()
    restore_slurm_job(daemon)
    config = (FIXTURE / "poold.yaml").read_text().replace("/spool", f"{daemon.folder}/spool")
    daemon.start(config, env={"PATH": f"{daemon.folder}/bin:/usr/bin:/bin"})
    said = json.loads((FIXTURE / "expected.json").read_text())
    daemon.call("job.await", ids=[job["id"] for job in said["jobs"] if job["state"] == "running"])
    return said


def test_an_old_state_folder_opens_whole(daemon, expected):
    assert daemon.count(all=True) == len(expected["jobs"])
    for job, output in zip(expected["jobs"], expected["output"], strict=True):
        if job["state"] != "running":
            assert_holds(daemon.call("job.get", id=job["id"], env=True), job)
            assert daemon.output(job["id"]).decode() == output[0]
    for pool in expected["pools"]:
        assert daemon.pool(pool["name"])["completed"] == pool["completed"] + pool["running"]
    assert_holds(daemon.call("batch.list")["batches"], expected["batches"])
    assert_holds(daemon.call("schedule.list")["schedules"], expected["schedules"])


def test_old_records_and_intents_give_their_results(daemon, expected):
    ended, lost, slurm = (daemon.job(job["id"]) for job in expected["jobs"][-3:])
    assert list(map(verdict, [ended, lost, slurm])) == [
        ("failed", 3, 1), ("lost", None, 1), ("failed", 4, 1)]
    assert (ended["max_rss_bytes"], slurm["backend_id"], slurm["node"]) == (0x180000, 1, "n1")
    assert "record" not in lost["reason"]
    assert daemon.output(ended["id"]) == daemon.output(slurm["id"]) == b"before\nafter\n"
    wait_for(lambda: not [*daemon.folder.glob("spool/*"), *daemon.state.glob("slurm/*"),
                          *daemon.state.glob("workers/*")], "the old files to be removed")


def test_old_queued_jobs_run(daemon, expected):
    queue = [job["id"] for job in daemon.call("job.list", pool="paused", order="run")["jobs"]]
    daemon.call("pool.resume", pool="paused")
    daemon.call("job.await", ids=queue)
    assert list(map(daemon.output, queue)) == [b"first env input\n", b"second env input\n"]
    assert daemon.run(["true"])["id"] == expected["jobs"][-1]["id"] + 1


def test_the_folders_of_many_discarded_intents_are_removed(daemon):
    """More than are removed at once. A discarded intent is named after its token."""
    [intent] = FIXTURE.glob("state/slurm/*")
    daemon.start().stop()
    (daemon.state / "slurm").mkdir()
    for number in range(40):
        folder = daemon.folder / f"spool/poold-{number}"
        shutil.copytree(FIXTURE / "spool", folder)
        header = struct.pack("72s64s", intent.read_bytes(), folder.name.encode())
        (daemon.state / "slurm" / folder.name).write_bytes(header + bytes(folder) + b"\0\0")
    daemon.start()
    wait_for(lambda: not [*daemon.folder.glob("spool/*"), *daemon.state.glob("slurm/*")])


STOP, SIGNAL, ADOPT, HELLO, ENDED = 2, 3, 4, 5, 6
STARTED, CANCELLED = 1, 3


def old_outcome(ending=0, exit_code=0):
    return struct.pack("=ii592x", ending, exit_code)


class OldWorker:
    """Plays a worker of version 1 that is running a job. `pid` is a process of the test's."""

    def __init__(self, stack, path, job, pid):
        self.stack, self.job, self.pid = stack, job, pid
        record = struct.pack("=IIqqiiQ", 1, STARTED, job, 1, pid, 0, 0) + old_outcome()
        path.write_bytes(record + struct.pack("=Q", fnv(record)))
        fcntl.flock(stack.enter_context(path.open()), fcntl.LOCK_EX)
        path.with_suffix(".sock").unlink()
        self.listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        self.listener.settimeout(DEADLINE)
        self.listener.bind(f"{path}.sock")
        self.listener.listen()

    def header(self, kind, value):
        return struct.pack("=HHiqq", 1, kind, value, self.job, 1)

    def accept(self):
        connection = self.stack.enter_context(self.listener.accept()[0])
        connection.settimeout(DEADLINE)
        self.stream = self.stack.enter_context(connection.makefile("rwb"))
        self.expect(ADOPT, 0)

    def expect(self, kind, value):
        assert self.stream.read(24) == self.header(kind, value)

    def send(self, kind, value, outcome):
        self.stream.write(self.header(kind, value) + outcome)
        self.stream.flush()


@pytest.fixture
def old_worker(daemon, gate):
    """Takes the place of the worker of job 1, while no daemon runs. Job 2 is queued."""
    held = gate()
    job = daemon.start(one_worker()).submit(held.argv)
    daemon.submit(["true"])
    worker = worker_of(held.wait_started())
    daemon.kill()
    kill(worker, *worker.children())
    [record] = (daemon.state / "workers").glob("*[0-9]")
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        yield OldWorker(stack, record, job, process.pid)


@pytest.mark.parametrize("hello_first", [True, False])
def test_an_old_worker_is_adopted_cancelled_and_given_no_job(daemon, old_worker, hello_first):
    daemon.start()
    old_worker.accept()
    if hello_first:
        old_worker.send(HELLO, old_worker.pid, old_outcome())
    assert [each["pid"] for each in daemon.pool()["worker_list"]] == [old_worker.pid]
    daemon.call("job.signal", ids=[1], signal="USR1")
    daemon.call("job.cancel", ids=[1])
    if not hello_first:
        old_worker.send(HELLO, old_worker.pid, old_outcome())
    old_worker.expect(SIGNAL, signal.SIGUSR1)
    old_worker.expect(STOP, CANCELLED)
    assert (daemon.job(1)["state"], daemon.job(2)["state"]) == ("running", "queued")
    old_worker.send(ENDED, 0, old_outcome(CANCELLED, 7))
    assert verdict(daemon.wait(1)) == ("cancelled", 7, 1)
    assert verdict(daemon.wait(2)) == ("succeeded", 0, 1)
    assert old_worker.stream.read() == b""
    assert (daemon.pool()["completed"], daemon.pool()["reason"]) == (2, None)


def test_new_files_change_nothing_until_a_restart(daemon):
    install(daemon)
    daemon.start(one_worker())
    (daemon.folder / "poold-worker").unlink()
    shutil.copy("/bin/false", daemon.folder / "poold-worker")
    job = daemon.run("cat /proc/$PPID/comm")
    assert daemon.output(job["id"]) == b"poold-worker\n"


@pytest.mark.parametrize("upgraded", [False, True])
def test_an_adopted_worker_is_replaced_only_after_an_upgrade(daemon, gate, upgraded):
    install(daemon)
    held = gate()
    daemon.start(one_worker()).submit(held.argv)
    worker = worker_of(held.wait_started()).pid
    behind = daemon.submit("echo $PPID")
    if upgraded:
        install(daemon)
    daemon.ctl("daemon", "restart")
    daemon.reconnect()
    held.release()
    daemon.wait(behind)
    assert (int(daemon.output(behind)) != worker) == upgraded
    if upgraded:
        wait_gone(worker)
