"""Damage to the state folder of a killed daemon is never silent, and makes no job run twice."""

import os
import shutil
import signal

import pytest

from harness import alive, wait_for
from harness.board import JOB, offered, queue_behind, runs
from harness.crashing import contents, fault, kill, one_worker, verdict, wait_gone, worker_of
from harness.processes import descendants, wait_asleep

BLOCK = 4096


def zero(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(min(BLOCK, path.stat().st_size - offset)))


def log_size(daemon):
    return (daemon.state / "poold.db-wal").stat().st_size


def crash_and_cut_log(daemon, at):
    daemon.kill()
    zero(daemon.state / "poold.db-wal", at)


@pytest.mark.parametrize("sync", ["always", "periodic"])
def test_missing_jobs_are_named_and_their_ids_do_not_return(daemon, poolctl, sync):
    daemon.start(one_worker(sync=sync)).run(["true"])
    sound = log_size(daemon)
    for _ in range(3):
        daemon.run(["seq", "1000"])
    crash_and_cut_log(daemon, sound)
    for _ in range(2):
        assert "jobs 2-4 are missing" in daemon.start().call("daemon.info")["missing"]
        assert "jobs 2-4 are missing" in poolctl("daemon", "status").stdout
        daemon.kill()
    assert "jobs 2-4 are missing" in daemon.log_text()
    assert daemon.start().run(["true"])["id"] == 5
    daemon.restart()
    assert daemon.call("daemon.info")["missing"] is None


def test_a_job_whose_start_was_forgotten_waits_to_be_released(daemon, gate, poolctl):
    held = gate()
    daemon.start(one_worker())
    first, ran, cancelled = daemon.submit(held.argv), daemon.submit(JOB), daemon.submit(JOB)
    last = daemon.submit(held.argv)
    held.wait_started()
    sound = log_size(daemon)
    daemon.call("job.cancel", ids=[cancelled])
    held.release()
    shell = held.wait_started(2)
    crash_and_cut_log(daemon, sound)
    assert daemon.start().job(first)["state"] == "lost"
    for job in (ran, cancelled, last):
        assert daemon.job(job)["held"] and "may have run" in daemon.job(job)["reason"]
        assert "may have run" in poolctl("why", job).stdout
    wait_gone(shell)
    daemon.call("job.release", ids=[ran])
    assert (verdict(daemon.wait(ran)), daemon.job(ran)["reason"]) == (("succeeded", 0, 1), None)
    assert runs(daemon) == [ran, ran]


@pytest.mark.build("faults")
def test_under_periodic_what_was_flushed_is_missed_even_after_a_reboot(daemon):
    daemon.start(one_worker(sync="periodic"))
    sound = log_size(daemon)
    for _ in range(5):  # the first is flushed at once
        daemon.submit(["true"], hold=True)
    crash_and_cut_log(daemon, sound)
    daemon.start(env=fault(daemon, "same-boot:1:fail"))
    assert "jobs 1-5 are missing" in daemon.call("daemon.info")["missing"]
    assert daemon.submit(["true"]) > 5


@pytest.mark.build("faults")
def test_a_job_that_a_damaged_board_hides_is_killed_before_it_is_tried_again(daemon, gate):
    held, later = gate(), gate()
    queue_behind(daemon, [held])
    taken = daemon.submit(later.argv, retries=1, retry_delay=0)
    wait_for(lambda: taken in offered(daemon))
    daemon.send_signal(signal.SIGSTOP)
    held.release()
    first = later.wait_started()
    daemon.kill()
    zero(*daemon.state.glob("workers/*.board"), 0)
    daemon.start()
    later.wait_started(2)
    assert not alive(first) and "board is damaged" in daemon.log_text()


@pytest.mark.build("faults")
def test_results_that_are_cut_from_a_record_are_lost(daemon, gate):
    crash_in_mid_flow(daemon, gate())
    [record] = daemon.state.glob("workers/*[0-9]")
    os.truncate(record, 2 * BLOCK)
    assert daemon.start().count(state=["lost"]) >= 60


def test_a_job_that_still_runs_is_adopted_all_the_same(daemon, gate):
    held = gate()
    job = daemon.start(one_worker()).submit(held.argv)
    held.wait_started()
    sound = log_size(daemon)
    daemon.submit(["true"])
    crash_and_cut_log(daemon, sound)
    assert daemon.start().call("daemon.info")["missing"]
    held.release(code=3)
    assert verdict(daemon.wait(job)) == ("failed", 3, 1)


def test_a_damaged_mark_is_logged_and_made_anew(daemon):
    daemon.start().run(["true"])
    daemon.kill()
    zero(daemon.state / "poold.mark", 0)
    daemon.start().restart()
    assert daemon.log_text().count("poold.mark is missing or damaged") == 1
    assert daemon.call("daemon.info")["missing"] is None


def crash_in_mid_flow(daemon, held):
    """Some results are in the database, some in its log, and some only in the worker's record."""
    daemon.start(one_worker())
    daemon.call("job.await", ids=daemon.submit_many([{"command": JOB}] * 10))
    daemon.run("echo $POOLD_JOB_ID >>runs; seq 1000")
    daemon.stop()
    (daemon.folder / "runs").unlink()
    jobs = queue_behind(daemon, [held], count=70)
    jobs += [daemon.submit(JOB) for _ in range(3)]
    worker = worker_of(held.pids()[0])
    daemon.send_signal(signal.SIGSTOP)
    held.release()
    wait_for(lambda: len(runs(daemon)) == 64 and not worker.children())
    wait_asleep(worker.pid)
    kill(worker)
    daemon.kill()
    return jobs[-1]


def check_damaged(daemon, last, ran):
    """Returns what the daemon made of it."""
    daemon.launch()
    try:
        daemon.reconnect()
    except AssertionError:
        assert daemon.wait_exit() == 69 and "is damaged" in daemon.log_text()
        return "refused"
    missing = daemon.call("daemon.info")["missing"]
    wait_for(lambda: daemon.count(state=["queued", "running"]) == 0)
    jobs = daemon.call("job.list")["jobs"]
    assert missing or [job["id"] for job in jobs] == list(range(1, last + 1))
    assert daemon.submit(["true"], hold=True) > last
    assert not set(runs(daemon)) & set(ran)
    daemon.stop()
    lost = any(job["state"] == "lost" for job in jobs)
    return "missing" if missing else "lost" if lost else "whole"


@pytest.mark.build("faults")
@pytest.mark.parametrize("files, verdicts", [
    ("poold.db", {"refused"}), ("poold.db-wal", {"missing"}), ("poold.mark", {"whole"}),
    ("workers/*[0-9]", {"lost"}), ("workers/*.board", {"lost"}), ("logs/*/*", {"whole"})])
def test_each_block_of_each_file_zeroed_in_turn(daemon, gate, folder, files, verdicts):
    last = crash_in_mid_flow(daemon, gate())
    ran, crashed, seen = runs(daemon), contents(daemon.state), set()
    for path in list(daemon.state.glob(files)):
        data = crashed[str(path.relative_to(daemon.state))]
        for offset in (at for at in range(0, len(data), BLOCK) if any(data[at:at + BLOCK])):
            shutil.rmtree(daemon.state)
            for name, sound in crashed.items():
                (daemon.state / name).parent.mkdir(parents=True, exist_ok=True)
                (daemon.state / name).write_bytes(sound)
            zero(path, offset)
            for stale in (folder / "runs", daemon.log):
                stale.unlink(missing_ok=True)
            seen.add(check_damaged(daemon, last, ran))
            wait_for(lambda: not descendants())
    assert verdicts <= seen
