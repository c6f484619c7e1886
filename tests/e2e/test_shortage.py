"""A full disk, failing writes, and no descriptors or processes to be had."""

import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest

from harness import DEADLINE, RpcError, wait_for
from harness.crashing import assert_calm, fault, lines, one_worker, verdict
from harness.rpc import despite_failing
from harness.terminal import on_terminal

JOB = "echo $POOLD_JOB_ID >>runs"


def take_all_space(daemon):
    with open(daemon.state / "filler", "ab", buffering=0) as filler:
        with pytest.raises(OSError, match="No space"):
            while True:
                filler.write(bytes(4096))
    return daemon.state / "filler"


@pytest.fixture
def small_disk(daemon, request):
    """The state folder is a small file system. Yields a function that takes all its space."""
    daemon.state.mkdir()
    options = f"size={getattr(request, 'param', '4m')},mode=700"
    mount = ["mount", "-t", "tmpfs", "-o", options, "poold-test", daemon.state]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("only root can mount a small file system")

    def fill():
        # A clean exit removes the database's log, where a commit might otherwise still find room.
        daemon.stop(signal.SIGUSR2)
        daemon.start()
        return take_all_space(daemon)

    try:
        yield fill
        daemon.close()
    finally:
        subprocess.run(["umount", "--lazy", daemon.state], check=True)


def state(daemon):
    return despite_failing(lambda: daemon.call("daemon.info"))["state"]


def busy_with_a_queue(daemon, held, **options):
    daemon.start(one_worker(), **options)
    jobs = [daemon.submit(held.argv), daemon.submit(JOB), daemon.submit(JOB, stdin="x" * 4096)]
    held.wait_started()
    return jobs


def check_resumed(daemon, held, jobs):
    wait_for(lambda: state(daemon) == "running", "service to resume")
    assert [verdict(daemon.wait(job)) for job in jobs] == [
        ("failed", 3, 1), ("succeeded", 0, 1), ("succeeded", 0, 1)]
    assert daemon.run(JOB)["id"] == 4
    assert (lines(daemon.folder / "runs"), len(held.pids())) == (["2", "3", "4"], 1)
    assert daemon.pool()["completed"] == 4


@pytest.mark.parametrize("crash", [False, True])
def test_a_full_disk_refuses_submits_and_keeps_the_queue(daemon, gate, poolctl, small_disk, crash):
    held = gate()
    jobs = busy_with_a_queue(daemon, held)
    filler = small_disk()
    refused = poolctl("submit", "-c", JOB, code=69)
    assert refused.stdout == "" and "full" in refused.stderr
    held.release(code=3)
    wait_for(lambda: "full" in daemon.log_text())
    if crash:
        daemon.kill()
        daemon.start()
    wait_for(lambda: state(daemon) == "failing")
    assert [job["id"] for job in daemon.call("job.list")["jobs"]] == jobs
    assert_calm(daemon)
    filler.unlink()
    check_resumed(daemon, held, jobs)


def test_status_top_and_metrics_show_a_full_disk_and_failing(daemon, gate, poolctl, small_disk):
    def shown(disk_low, failing, words):
        assert f"\npoold_disk_low {disk_low}\n" in poolctl("metrics").stdout
        assert f"\npoold_failing {failing}\n" in poolctl("metrics").stdout
        assert words in poolctl("daemon", "status").stdout
        with on_terminal(poolctl, "top") as (_, text):
            wait_for(lambda: words in text())

    held = gate()
    busy_with_a_queue(daemon, held)
    shown(0, 0, "running")
    filler = small_disk()
    shown(1, 0, "nearly full")
    held.release()
    wait_for(lambda: state(daemon) == "failing")
    shown(1, 1, "failing")
    filler.unlink()
    wait_for(lambda: state(daemon) == "running")


@pytest.mark.parametrize("small_disk", ["64m"], indirect=True)
def test_what_a_crash_left_is_read_with_no_room_on_the_disk(daemon, small_disk):
    jobs = daemon.start().submit_many([{"argv": ["true", "y" * 900]}] * 4000, hold=True)
    daemon.restart()
    daemon.call("job.cancel", ids=jobs[::4])
    daemon.kill()
    take_all_space(daemon)
    daemon.start()
    assert despite_failing(lambda: daemon.count(state=["cancelled"])) == 1000


def test_a_waiting_client_outlasts_a_full_disk(daemon, gate, poolctl, small_disk):
    held = gate()
    daemon.start(one_worker())
    run = poolctl.spawn("run", "-c", f"echo one; {held.command}")
    assert run.stdout.readline() == "one\n"
    filler = small_disk()
    held.release(code=3)
    wait_for(lambda: "full" in daemon.log_text())
    filler.unlink()
    assert (run.communicate(timeout=DEADLINE)[0], run.returncode) == ("", 3)


def test_output_is_cut_before_it_fills_the_disk(daemon, small_disk):
    daemon.start(one_worker()).call("pool.pause", pool="default")
    flood, behind = daemon.submit("head -c 20000000 /dev/zero; exit 3"), daemon.submit(["true"])
    daemon.call("pool.resume", pool="default")
    record = daemon.wait(flood)
    stdout = record["output"]["stdout"]
    assert verdict(record) == ("failed", 3, 1) and "No space" in record["reason"]
    assert stdout["dropped"] > 0 and stdout["bytes"] + stdout["dropped"] == 20000000
    assert daemon.wait(behind)["state"] == "succeeded"
    assert "full" not in daemon.log_text()


def test_submits_that_fill_the_disk_are_all_run_or_refused(daemon, small_disk):
    daemon.start(one_worker()).call("pool.pause", pool="default")
    taken = []
    with pytest.raises(RpcError, match="full"):
        while True:
            taken.append(daemon.submit(JOB, stdin=os.urandom(20000).hex()))
    wait_for(lambda: state(daemon) == "running")
    daemon.call("pool.resume", pool="default")
    daemon.call("job.await", ids=taken)
    assert lines(daemon.folder / "runs") == list(map(str, taken))


def test_a_failing_write(daemon, gate, folder):
    held = gate()
    jobs = busy_with_a_queue(daemon, held)
    with daemon.limited(resource.RLIMIT_FSIZE, 4096):
        error = daemon.rpc.error("job.submit", **daemon.params(JOB))
        assert error.reason == "unavailable" and "cannot use the database" in error.message
        held.release(code=3)
        assert_calm(daemon)
        assert state(daemon) == "failing" and daemon.call("daemon.info")["reason"]
        assert daemon.rpc.error("job.cancel", all=True).reason == "unavailable"
        assert [daemon.job(job)["state"] for job in jobs] == ["running", "queued", "queued"]
        assert not (folder / "runs").exists()
    check_resumed(daemon, held, jobs)


WAITER = """
import json, os, socket
link = socket.socket(socket.AF_UNIX)
link.connect(os.environ["POOLD_SOCKET"])
replies = link.makefile()
def send(method, **params):
    link.sendall(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
                 .encode() + b"\\n")
while json.loads(send("daemon.info") or replies.readline())["result"]["state"] != "failing":
    pass
send("job.wait", id=2)
send("daemon.info")
replies.readline()
open("waits", "w").close()
while "error" in json.loads(replies.readline()):
    send("job.wait", id=2)
"""


def test_a_job_that_begins_to_wait_while_writes_fail_lends_its_place_later(daemon, folder):
    daemon.start(one_worker())
    outer, inner = daemon.submit([sys.executable, "-c", WAITER]), daemon.submit(["true"])
    with daemon.limited(resource.RLIMIT_FSIZE, 1):
        daemon.rpc.error("job.submit", **daemon.params(JOB))
        wait_for((folder / "waits").exists)
    wait_for(lambda: daemon.job(outer)["state"] == daemon.job(inner)["state"] == "succeeded")


def test_a_stop_while_writes_fail_leaves_the_jobs_to_the_next_daemon(daemon, gate):
    held = gate()
    jobs = busy_with_a_queue(daemon, held)
    psutil.Process(daemon.pid).rlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    daemon.rpc.error("job.submit", **daemon.params(JOB))
    daemon.stop()
    held.release(code=3)
    check_resumed(daemon.start(), held, jobs)


# The store's first commit makes the pool, the next three store the jobs, and the rest their ends.
@pytest.mark.build("faults")
@pytest.mark.parametrize("point", ["store-commit:5", "store-commit:6", "flush:5", "flush:6"])
def test_a_failing_commit_or_flush_of_a_result(daemon, gate, point):
    held = gate()
    jobs = busy_with_a_queue(daemon, held, env=fault(daemon, f"{point}:fail"))
    held.release(code=3)
    wait_for(lambda: "can be written again" in daemon.log_text())
    check_resumed(daemon, held, jobs)


@pytest.mark.build("faults")
@pytest.mark.parametrize("point, words", [("store-commit:2", "cannot use the database"),
                                          ("flush:2", "cannot flush the database")])
def test_a_submit_whose_commit_or_flush_fails_is_not_acknowledged(daemon, folder, point, words):
    daemon.start(one_worker(), env=fault(daemon, f"{point}:fail"))
    error = daemon.rpc.error("job.submit", **daemon.params(JOB, key="k"))
    assert error.reason == "unavailable" and words in error.message
    wait_for(lambda: state(daemon) == "running")
    assert verdict(daemon.run(JOB, key="k")) == ("succeeded", 0, 1)
    assert lines(folder / "runs") == ["1"]


@pytest.mark.build("faults")
def test_after_a_failed_flush_service_waits_until_the_log_is_written_anew(daemon):
    """The limit lets the log be written, but not the far end of the database."""
    daemon.start(one_worker())
    for _ in range(4):
        daemon.submit(["true"], hold=True, stdin=os.urandom(250000).hex())
    daemon.stop()
    daemon.start(env=fault(daemon, "flush:2:fail"))
    with daemon.limited(resource.RLIMIT_FSIZE, 1 << 20):
        large = daemon.params(["true"], hold=True, stdin="x" * 300000)
        assert "cannot flush" in daemon.rpc.error("job.submit", **large).message
        wait_for(lambda: "written anew" in (daemon.call("daemon.info")["reason"] or ""))
        assert state(daemon) == "failing"
    wait_for(lambda: state(daemon) == "running")
    assert daemon.run(["true"])["state"] == "succeeded"


@pytest.mark.build("faults")
def test_reads_are_answered_right_through_the_end_of_a_failure(daemon):
    daemon.start(one_worker(), env=fault(daemon, "store-commit:2:fail"))
    daemon.rpc.error("job.submit", **daemon.params(JOB))
    wait_for(lambda: all(info["state"] == "running"
                         for info in daemon.rpc.pipeline("daemon.info", [{}] * 200)))


@pytest.mark.build("faults")
def test_a_failing_write_of_output_is_reported_with_the_true_status(daemon):
    record = daemon.start(env=fault(daemon, "log-write:*:fail")).run("seq 100000; exit 3")
    assert verdict(record) == ("failed", 3, 1) and "stdout was cut" in record["reason"]


def test_without_descriptors_clients_are_told_and_jobs_wait(daemon, poolctl, folder):
    daemon.start(one_worker())
    used = {int(name) for name in os.listdir(f"/proc/{daemon.pid}/fd")}
    with daemon.limited(resource.RLIMIT_NOFILE, min(set(range(len(used) + 1)) - used)):
        job = daemon.submit(JOB)
        assert "Too many open files" in daemon.pool()["reason"]
        assert "Too many open files" in daemon.connect().read()["error"]["message"]
        assert poolctl("submit", "-c", JOB, env={"POOLD_RECONNECT": "50ms"}, code=69).stdout == ""
        assert_calm(daemon)
        assert daemon.job(job)["state"] == "queued"
    assert verdict(daemon.wait(job)) == ("succeeded", 0, 1)
    poolctl("run", "-c", JOB)
    assert lines(folder / "runs") == ["1", "2"]


def test_without_descriptors_a_dead_workers_job_is_not_guessed_at(daemon, gate):
    held = gate()
    job = daemon.start(one_worker()).submit(held.argv)
    held.wait_started()
    with daemon.limited(resource.RLIMIT_NOFILE, 3):
        psutil.Process(daemon.pid).children()[0].kill()
        assert_calm(daemon)
        assert daemon.job(job)["state"] == "running"
    assert verdict(daemon.wait(job)) == ("lost", None, 1)


SHORTAGES = {"backend-spawn": "temporarily unavailable", "fork": "temporarily unavailable",
             "worker-received": "cannot write the worker's record"}


@pytest.mark.build("faults")
@pytest.mark.parametrize("point", SHORTAGES)
def test_a_job_that_could_not_be_started_keeps_its_place(daemon, folder, point):
    daemon.start(one_worker(), env=fault(daemon, f"{point}:*:fail", once=True))
    daemon.call("pool.pause", pool="default")
    jobs = [daemon.submit(JOB) for _ in range(3)]
    daemon.call("pool.resume", pool="default")
    assert [verdict(daemon.wait(job)) for job in jobs] == [("succeeded", 0, 1)] * 3
    assert lines(folder / "runs") == ["1", "2", "3"]
    assert SHORTAGES[point] in daemon.log_text()


@pytest.mark.build("faults")
@pytest.mark.parametrize("point", SHORTAGES)
def test_a_lasting_failure_to_start_does_not_spin(daemon, point):
    job = daemon.start(one_worker(), env=fault(daemon, f"{point}:*:fail")).submit(JOB)
    wait_for(lambda: daemon.pool()["reason"])
    assert_calm(daemon)
    daemon.call("job.cancel", ids=[job])
    assert verdict(daemon.wait(job)) == ("cancelled", None, 0)
