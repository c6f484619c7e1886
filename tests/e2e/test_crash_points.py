"""Kills the daemon, a worker, or both at each step between a submit and its final record."""

import contextlib

import psutil
import pytest

from harness import DEADLINE, wait_for
from harness.crashing import (fault, kill, lines, one_worker, verdict, wait_gone, wait_killed,
                              worker_of)
from harness.processes import descendants, wait_status

pytestmark = pytest.mark.build("faults")

CONFIG = {"pools": {"default": {"max_size": 1, "hooks": {"before": "true", "after": "true"}}}}
JOB = "echo $POOLD_JOB_ID.$POOLD_ATTEMPT >>runs; echo out; exit 3"
TRUE, LOST = ("failed", 3, 1), ("lost", None, 1)

# The first commit stores the job and its start, the second its end. The first reply is to the
# harness's greeting, and the store's first commit makes the pool.
DAEMON_POINTS = [
    "backend-spawned:1", "before-commit:1", "store-commit:2", "after-commit:1", "before-start:1",
    "backend-run:1", "backend-sent:1", "after-start:1", "before-reply:2", "backend-ended:1",
    "heard-end:1", "before-commit:2", "after-commit:2",
]
# Here the worker is already on its way, so it is held still to make the verdict certain.
RACING_POINTS = ["backend-sent:1", "after-start:1", "before-reply:2"]

# If the worker dies there: the verdict, and the runs before its death and in all.
WORKER_POINTS = {
    "worker-born": (TRUE, 0, 1),
    "worker-received": (TRUE, 0, 1),
    "worker-started": (LOST, 0, 0),
    "worker-in-before": (LOST, 0, 0),
    "worker-spawned": (LOST, 1, 1),
    "worker-waited": (LOST, 1, 1),
    "worker-recording": (LOST, 1, 1),
    "worker-ended": (TRUE, 1, 1),
    "worker-in-after": (TRUE, 1, 1),
    "worker-reported": (TRUE, 1, 1),
}


def submit(daemon):
    """Safe to repeat, and the daemon may die before it answers."""
    with contextlib.suppress(ConnectionError):
        assert daemon.submit(JOB, client="test", seq=1) == 1


def check(daemon, expected, runs):
    assert daemon.submit(JOB, client="test", seq=1) == 1
    assert verdict(daemon.wait(1)) == expected
    assert daemon.run(["true"])["id"] == 2
    assert lines(daemon.folder / "runs") == ["1.1"] * runs
    assert expected == LOST or daemon.output(1) == b"out\n"
    assert daemon.pool()["completed"] == 2


@pytest.mark.parametrize("action", ["kill", "kill-both"])
@pytest.mark.parametrize("point", DAEMON_POINTS)
def test_a_death_at_a_step_of_the_daemon(daemon, point, action):
    hold = ",worker-born:1:stop" if action == "kill-both" and point in RACING_POINTS else ""
    daemon.start(CONFIG, env=fault(daemon, f"{point}:{action}{hold}"))
    submit(daemon)
    wait_killed(daemon)
    check(daemon.start(), TRUE, runs=1)


@pytest.mark.parametrize("point", WORKER_POINTS)
def test_the_daemon_dies_at_a_step_of_the_worker(daemon, point):
    daemon.start(CONFIG, env=fault(daemon, f"{point}:1:kill-daemon"))
    submit(daemon)
    wait_killed(daemon)
    check(daemon.start(), TRUE, runs=1)


@pytest.mark.parametrize("point", WORKER_POINTS)
def test_the_worker_dies_at_its_step(daemon, folder, point):
    expected, runs_before, runs = WORKER_POINTS[point]
    daemon.start(CONFIG, env=fault(daemon, f"{point}:1:stop", once=True))
    submit(daemon)
    [worker] = psutil.Process(daemon.pid).children()
    wait_status(worker.pid, psutil.STATUS_STOPPED)
    wait_for(lambda: len(lines(folder / "runs")) == runs_before, "the job to begin")
    kill(worker)
    check(daemon, expected, runs)


@pytest.mark.parametrize("point", WORKER_POINTS)
def test_both_die_at_a_step_of_the_worker(daemon, folder, point):
    expected, runs_before, runs = WORKER_POINTS[point]
    daemon.start(CONFIG, env=fault(daemon, f"{point}:1:kill-both"))
    submit(daemon)
    wait_killed(daemon)
    wait_for(lambda: len(lines(folder / "runs")) == runs_before, "the job to begin")
    check(daemon.start(), expected, runs)


def test_an_orphaned_worker_dies_as_it_exits(daemon):
    daemon.start(CONFIG, env=fault(daemon, "worker-ended:1:kill-daemon,worker-exiting:1:kill"))
    submit(daemon)
    wait_killed(daemon)
    wait_for(lambda: not descendants(), "the worker to die")
    check(daemon.start(), TRUE, runs=1)


@pytest.mark.parametrize("point", ["backend-inspect", "backend-adopting", "recovered",
                                   "backend-adopted"])
def test_the_daemon_dies_while_it_adopts(daemon, gate, point):
    held = gate()
    job = daemon.start(one_worker()).submit(held.argv)
    shell = held.wait_started()
    daemon.kill()
    daemon.launch(env=fault(daemon, f"{point}:1:kill"))
    wait_killed(daemon)
    daemon.start()
    held.release(code=3)
    assert (verdict(daemon.wait(job)), held.pids()) == (TRUE, [shell])


@pytest.mark.parametrize("action, expected", [("kill-daemon", TRUE), ("kill", LOST),
                                              ("kill-both", LOST)])
def test_a_death_as_the_worker_is_adopted(daemon, gate, action, expected):
    held = gate()
    daemon.start(one_worker(), env=fault(daemon, f"worker-adopting:1:{action}"))
    job = daemon.submit(held.argv)
    shell = held.wait_started()
    daemon.kill()
    if action != "kill":
        daemon.launch()
        wait_killed(daemon)
    daemon.start()
    if expected == TRUE:
        held.release(code=3)
    assert (verdict(daemon.wait(job)), held.pids()) == (expected, [shell])
    wait_gone(shell)


@pytest.mark.parametrize("point", ["after-commit:2", "backend-stop:1"])
def test_a_cancel_stored_just_before_the_crash_is_carried_out(daemon, gate, point):
    held = gate()
    daemon.start(one_worker(), env=fault(daemon, f"{point}:kill"))
    job = daemon.submit(held.argv, retries=1)
    shell = held.wait_started()
    daemon.rpc.send("job.cancel", ids=[job])
    wait_killed(daemon)
    assert worker_of(shell)
    assert verdict(daemon.start().wait(job)) == ("cancelled", None, 1)
    wait_gone(shell)


def test_a_job_cancelled_before_its_dead_worker_began_it_never_runs(daemon, folder):
    daemon.start(one_worker(), env=fault(daemon, "worker-born:1:stop", once=True))
    job = daemon.submit(JOB)
    daemon.call("job.cancel", ids=[job])
    wait_for((folder / "acted").exists)
    kill(*psutil.Process(daemon.pid).children())
    assert verdict(daemon.wait(job)) == ("cancelled", None, 0)
    assert not (folder / "runs").exists()


def test_a_job_that_never_began_keeps_its_place(daemon, folder):
    daemon.start(one_worker(), env=fault(daemon, "before-start:1:kill-both"))
    daemon.call("pool.pause", pool="default")
    jobs = [daemon.submit(JOB) for _ in range(3)]
    daemon.rpc.send("pool.resume", pool="default")
    wait_killed(daemon)
    daemon.start().call("job.await", ids=jobs)
    assert lines(folder / "runs") == ["1.1", "2.1", "3.1"]


@pytest.mark.parametrize("point", ["before-commit:1", "after-commit:1", "before-reply:2"])
def test_poolctl_resends_a_cut_off_submit_without_doubling(daemon, poolctl, folder, point):
    daemon.start(CONFIG, env=fault(daemon, f"{point}:kill"))
    client = poolctl.spawn("submit", "-c", JOB)
    wait_killed(daemon)
    daemon.start()
    assert (client.communicate(timeout=DEADLINE)[0], client.returncode) == ("1\n", 0)
    assert verdict(daemon.wait(1)) == TRUE
    assert (len(poolctl.json("ls")), lines(folder / "runs")) == (1, ["1.1"])


@pytest.mark.build("release")
def test_the_release_build_has_no_fault_points(sandbox):
    for program in ["poold", "poold-worker", "poolctl"]:
        assert b"POOLD_FAULT" not in (sandbox.build / program).read_bytes()
