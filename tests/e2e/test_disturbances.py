"""The machine, or a careless administrator, does something to the daemon's files or processes."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess

import psutil
import pytest

from harness import DEADLINE, alive, wait_for
from harness.processes import living_descendants
from harness.rpc import despite_failing

CALLER_RUNS = {"pools": {"default": {"max_size": 1, "queue": "direct", "rejection": "caller-runs"}}}


def worker_of(daemon):
    [worker] = daemon.pool()["worker_list"]
    return psutil.Process(worker["pid"])


def attempts(daemon, job):
    return [attempt["state"] for attempt in daemon.job(job)["attempts"]]


def end(*processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: not any(alive(process.pid) for process in processes))


@pytest.mark.parametrize("job_first", [False, True])
def test_term_to_every_process_interrupts_and_requeues(daemon, gate, job_first):
    daemon.start()
    held = gate()
    job = daemon.submit(held.argv, requeue=True)
    dependant = daemon.submit(["true"], after=[job])
    shell, worker = psutil.Process(held.wait_started()), worker_of(daemon)
    daemon.send_signal(signal.SIGTERM)
    wait_for(lambda: "stopping" in daemon.log_text())
    worker.suspend()  # so that a slow test is not late with the second signal
    for process in [shell, worker] if job_first else [worker]:
        process.terminate()
    worker.resume()
    assert daemon.wait_exit() == 0
    held.release()
    daemon.start()
    assert daemon.wait(dependant)["state"] == "succeeded"
    assert attempts(daemon, job) == ["interrupted", "succeeded"]


def test_kill_to_every_process_during_a_stop_requeues(daemon, gate):
    daemon.start()
    held = gate()
    job = daemon.submit(held.argv, requeue=True)
    shell, worker = psutil.Process(held.wait_started()), worker_of(daemon)
    daemon.call("daemon.stop")
    daemon.kill()
    end(worker, shell)
    held.release()
    daemon.start().wait(job)
    assert attempts(daemon, job) == ["lost", "succeeded"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a pid namespace")
def test_a_container_that_is_started_again_requeues(daemon, gate):
    plain = list(daemon.argv)
    daemon.argv[:0] = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    daemon.start()
    held = gate()
    job, other = daemon.submit(held.argv, requeue=True), daemon.submit(["sleep", "99"])
    held.wait_started()
    wait_for(lambda: any(each["name"] == "sleep" for each in living_descendants()))
    inside = psutil.Process(daemon.pid).children(recursive=True)
    daemon.kill()
    wait_for(lambda: not any(alive(process.pid) for process in inside))
    daemon.argv = plain
    held.release()
    daemon.start().wait(job)
    assert attempts(daemon, job) == ["lost", "succeeded"]
    assert "container was stopped" in daemon.wait(other)["reason"]


@pytest.mark.parametrize("knows_its_folder", [True, False])
def test_a_daemon_on_a_copy_leaves_the_originals_jobs_alone(sandbox, daemon, gate,
                                                            knows_its_folder):
    daemon.start()
    held = gate()
    job = daemon.submit(held.argv, retries=1)
    pid = held.wait_started()
    daemon.stop(signal.SIGUSR2)
    copy = sandbox.daemon()
    subprocess.run(["cp", "-a", daemon.state, copy.state], check=True)
    if not knows_its_folder:  # as in format 1
        with contextlib.closing(sqlite3.connect(copy.state / "poold.db")) as database, database:
            database.execute("DELETE FROM meta WHERE name LIKE 'folder%'")
    daemon.start()
    found = copy.start().job(job)
    assert found["state"] == "lost" and "is a copy" in found["reason"]
    assert alive(pid)
    held.release()
    assert daemon.wait(job)["state"] == "succeeded" and held.pids() == [pid]


def test_a_job_that_is_left_to_the_original_cancels_nothing_in_the_copy(sandbox, daemon, gate):
    daemon.start().call("batch.open", name="b", halt=1)
    held = gate()
    jobs = [daemon.submit(held.argv, batch="b"), daemon.submit(["true"], batch="b", hold=True)]
    held.wait_started()
    daemon.stop(signal.SIGUSR2)
    copy = sandbox.daemon()
    subprocess.run(["cp", "-a", daemon.state, copy.state], check=True)
    daemon.start()
    assert [copy.start().job(jobs[0])["state"], copy.job(jobs[1])["state"]] == ["lost", "waiting"]
    held.release()
    daemon.wait(jobs[0])


def test_a_folder_that_was_moved_is_no_copy(sandbox, daemon, gate):
    daemon.start()
    held = gate()
    job = daemon.submit(held.argv)
    held.wait_started()
    daemon.stop(signal.SIGUSR2)
    moved = sandbox.daemon()
    daemon.state.rename(moved.state)
    moved.start()
    held.release()
    assert moved.wait(job)["state"] == "succeeded"


@pytest.mark.parametrize("remove", [
    shutil.rmtree, lambda state: (state / "poold.db").unlink(),
    lambda state: state.rename(state.with_name("aside"))])
def test_a_daemon_whose_state_is_gone_says_so_and_takes_nothing(daemon, poolctl, remove):
    daemon.start().run(["true"])
    remove(daemon.state)
    assert "in the state folder" in daemon.rpc.error("job.submit", argv=["true"]).message
    assert despite_failing(lambda: daemon.call("daemon.info"))["state"] == "failing"
    assert "removed, moved or replaced" in daemon.log_text()
    shutil.rmtree(daemon.state, ignore_errors=True)
    poolctl("daemon", "restart")
    assert poolctl("run", "echo", "afresh").stdout == "afresh\n"


def test_a_daemon_goes_on_when_its_state_is_moved_back(daemon):
    daemon.start()
    daemon.state.rename(daemon.folder / "aside")
    wait_for(lambda: "removed, moved or replaced" in daemon.log_text())
    (daemon.folder / "aside").rename(daemon.state)
    wait_for(lambda: "can be written again" in daemon.log_text())
    assert daemon.run(["true"])["state"] == "succeeded"


def test_a_daemon_leaves_its_successors_socket_alone(sandbox, daemon, poolctl):
    daemon.start()
    shutil.rmtree(daemon.state)
    daemon.socket.unlink()
    second = sandbox.daemon()
    second.argv, second.socket = daemon.argv, daemon.socket
    second.start()
    daemon.rpc.close()
    assert daemon.wait_exit() == 0
    assert poolctl.json("daemon", "status")["pid"] == second.pid
    assert second.run(["true"])["state"] == "succeeded"


def test_a_socket_that_is_deleted_is_made_again(daemon, poolctl):
    daemon.start()
    for count in 1, 2:
        daemon.socket.unlink()
        wait_for(lambda: daemon.log_text().count("made again") == count)
        poolctl("run", "true")
    daemon.stop()
    assert not daemon.socket.exists()


def overlapping(held):
    """A job that fails if an earlier attempt still runs, and whose first ignores TERM."""
    return ("exec 8>lock; flock -n 8 || exit 9; [ $POOLD_ATTEMPT = 1 ] || exit 0; "
            f"trap '' TERM; {held.command}")


@pytest.mark.parametrize("with_its_helper", [False, True])
def test_a_killed_callers_attempt_is_over_before_the_next(daemon, poolctl, gate, with_its_helper):
    daemon.start(CALLER_RUNS)
    busy, held = gate(), gate()
    first = daemon.submit(busy.argv)
    client = poolctl.spawn("submit", "--retries", 1, "--retry-delay", 0, "--kill-grace", "300ms",
                           "-c", f"({overlapping(held)}); exit")
    job = int(client.stdout.readline())
    held.wait_started()
    busy.release()
    daemon.wait(first)
    helpers = psutil.Process(client.pid).children() if with_its_helper else []
    client.kill()
    end(*helpers)
    client.communicate(timeout=DEADLINE)
    daemon.wait(job)
    assert attempts(daemon, job) == ["lost", "succeeded"]


def test_a_job_whose_record_was_deleted_is_adopted(daemon, gate):
    daemon.start()
    held = gate()
    job = daemon.submit(overlapping(held), retries=1, retry_delay=0)
    held.wait_started()
    daemon.stop(signal.SIGUSR2)
    for record in (daemon.state / "workers").glob("*[0-9]"):
        record.unlink()
    assert daemon.start().job(job)["state"] == "running"
    wait_for(lambda: daemon.pool()["worker_list"][0]["pid"])
    daemon.call("job.signal", ids=[job], signal="KILL")
    daemon.wait(job)
    assert attempts(daemon, job) == ["failed", "succeeded"]


def test_a_job_whose_worker_cannot_be_reached_can_still_be_cancelled(daemon, gate):
    daemon.start()
    held = gate()
    job = daemon.submit(held.argv)
    pid = held.wait_started()
    daemon.kill()
    shutil.rmtree(daemon.state / "workers")
    daemon.start().call("job.cancel", ids=[job])
    assert daemon.wait(job)["state"] == "lost" and not alive(pid)


def test_a_job_without_record_or_worker_is_killed_before_the_next_attempt(daemon, gate):
    daemon.start()
    held = gate()
    job = daemon.submit(overlapping(held), retries=1, retry_delay=0)
    pid, worker = held.wait_started(), worker_of(daemon)
    daemon.kill()
    end(worker)
    shutil.rmtree(daemon.state / "workers")
    daemon.start().wait(job)
    assert attempts(daemon, job) == ["lost", "succeeded"] and not alive(pid)


def test_a_caller_that_cannot_report_says_what_follows(daemon, poolctl, gate):
    daemon.start(CALLER_RUNS)
    held = gate()
    daemon.submit(gate().argv)
    client = poolctl.spawn("submit", *held.argv, env={"POOLD_RECONNECT": "100ms"})
    held.wait_started()
    daemon.kill()
    held.release()
    assert "job 2 has ended here" in client.communicate(timeout=DEADLINE)[1]
    assert daemon.start().job(2)["state"] == "lost"


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("state", ["cancelled", "timed-out"])
def test_a_stopped_worker_is_continued_for_a_cancel_or_a_timeout(daemon, poolctl, state, restart):
    daemon.start()
    job = daemon.submit("kill -STOP $PPID; exec sleep 99",
                        timeout=1 if state == "timed-out" else None)
    wait_for(lambda: "stopped by a signal" in daemon.log_text())
    if restart:
        daemon.kill()
        daemon.start()
    if state == "cancelled":
        assert "its worker is stopped by a signal" in poolctl("why", job).stdout
        poolctl("cancel", job)
    assert daemon.wait(job)["state"] == state
