"""The promise, while the daemon, the controller and the nodes fail."""

import contextlib
import os
import signal
import struct
import subprocess

import pytest

from harness import wait_for
from harness.crashing import fault, lines, verdict, wait_killed

POINTS = ["before-start", "slurm-recorded", "slurm-prepared", "slurm-flushed", "slurm-submitting",
          "slurm-submitted", "slurm-noted", "slurm-copied", "slurm-concluding", "heard-end"]
COUNTED = "echo ran >>runs; echo out; exit 7"


def assert_ran_once(cluster, job):
    daemon = cluster.daemon
    assert verdict(daemon.wait(job)) == ("failed", 7, 1)
    wait_for(lambda: not cluster.jobs("pending,running,completing"), "Slurm to be idle")
    assert lines(daemon.folder / "runs") == ["ran"] and daemon.output(job) == b"out\n"
    cluster.wait_clean()


def test_slurms_own_time_limit(cluster):
    """First in the file, since Slurm looks at limits only twice a minute."""
    daemon = cluster.serve({"time": "1m"})
    job = daemon.submit("sleep 600")
    number = cluster.wait_reason(job, "is running")["backend_id"]
    cluster.run("scontrol", "update", f"JobId={number}", "EndTime=now+1")
    wait_for(lambda: daemon.job(job)["finished_at"], "the limit", timeout=120)
    record = daemon.job(job)
    assert (record["state"], record["reason"]) == ("timed-out", "it reached Slurm's time limit")


@pytest.mark.build("faults")
@pytest.mark.parametrize("point", POINTS)
def test_a_crash_neither_doubles_nor_loses(cluster, daemon, point):
    cluster.serve(env=fault(daemon, f"{point}:1:kill"))
    daemon.connect().send("job.submit", **daemon.params(COUNTED))
    wait_killed(daemon)
    daemon.start()
    assert_ran_once(cluster, 1)
    assert len(cluster.jobs()) == 1


@pytest.mark.build("faults")
@pytest.mark.slurm_conf("MessageTimeout=60")
def test_an_sbatch_that_outlives_the_daemon(cluster, daemon):
    cluster.serve(env=fault(daemon, "slurm-submitting:1:kill"))
    with cluster.frozen():
        job = daemon.submit(COUNTED)
        wait_killed(daemon)
        daemon.start()
        cluster.wait_reason(job, "being submitted")
    assert_ran_once(cluster, job)
    assert len(cluster.jobs()) == 1


@pytest.mark.slurm_conf("MessageTimeout=2")
def test_an_sbatch_that_times_out_though_slurm_gets_the_job(cluster):
    daemon = cluster.serve()
    with cluster.frozen():
        job = daemon.submit(COUNTED)
        cluster.wait_reason(job, "timed out")
    assert_ran_once(cluster, job)


def test_a_second_run_of_the_wrapper_does_nothing(cluster, gate):
    daemon, held = cluster.serve(), gate()
    job = daemon.submit(held.argv)
    held.wait_started()
    [attempt] = cluster.spool.iterdir()
    cluster.run("sbatch", "-o", "/dev/null", str(attempt / "wrapper"), str(attempt), "./worker",
                "1000", "0")
    wait_for(lambda: cluster.jobs("failed"), "the second run to give up")
    held.release()
    assert verdict(daemon.wait(job)) == ("succeeded", 0, 1) and len(held.pids()) == 1


@pytest.mark.slurm_conf("MessageTimeout=2")
def test_a_controller_that_is_down_delays_jobs_and_fails_none(cluster, gate):
    daemon, held = cluster.serve(), gate()
    running = daemon.submit(held.argv)
    held.wait_started()
    cluster.control("stop", "controller")
    job = daemon.submit(COUNTED)
    for each in (job, running):
        cluster.wait_reason(each, "Slurm does not answer")
    cluster.control("start", "controller")
    held.release()
    assert verdict(daemon.wait(running)) == ("succeeded", 0, 1)
    assert_ran_once(cluster, job)


def test_jobs_cancelled_from_outside(cluster, gate):
    daemon, held = cluster.serve({"partition": "other", "cpus": 4}), gate()
    running = daemon.submit(held.argv)
    held.wait_started()
    pending = daemon.submit("true")
    cluster.wait_reason(pending, "is pending")
    for job in (pending, running):
        cluster.run("scancel", str(daemon.job(job)["backend_id"]))
        record = daemon.wait(job)
        assert (record["state"], record["reason"]) == ("cancelled", "it was cancelled in Slurm")
    assert daemon.job(running)["signal"] == signal.SIGTERM


@pytest.mark.slurm_conf("SlurmdTimeout=6", "MessageTimeout=2")
def test_a_dead_node(cluster, gate):
    daemon, held = cluster.serve({"partition": "other"}), gate()
    job = daemon.submit(f"echo so far; {held.command}")
    wait_for(lambda: daemon.output(job))
    cluster.control("stop", "n2")
    wait_for(lambda: daemon.job(job)["finished_at"], "Slurm to miss the node", timeout=90)
    record = daemon.job(job)
    assert (record["state"], record["reason"], record["node"]) == ("lost", "its node failed", "n2")
    assert daemon.output(job) == b"so far\n"


def test_records_that_slurm_has_forgotten(cluster, gate):
    daemon, ends, vanishes = cluster.serve(), gate(), gate()
    ended, vanished = daemon.submit(ends.argv), daemon.submit(vanishes.argv)
    for job in (ended, vanished):
        cluster.wait_reason(job, "is running")
    daemon.kill()
    ends.release(code=5)
    wait_for(lambda: cluster.jobs("failed"), "the first job to end")
    cluster.control("down")
    os.rename(cluster.folder, cluster.folder.with_suffix(".old"))
    cluster.up()
    assert not cluster.jobs()
    daemon.start()
    assert verdict(daemon.wait(ended)) == ("failed", 5, 1)
    assert verdict(daemon.wait(vanished)) == ("lost", None, 1)
    assert "Slurm has forgotten" in daemon.job(vanished)["reason"]
    cluster.wait_clean()


def test_a_stop_keeps_a_job_that_has_not_begun(cluster):
    daemon = cluster.daemon
    daemon.start({**cluster.config({"args": ["--hold"]}), "daemon": {"stop_grace": 0}})
    job = daemon.submit(COUNTED)
    cluster.wait_reason(job, "is pending")
    daemon.restart(cluster.config())
    assert_ran_once(cluster, job)


def test_a_job_of_the_first_release_is_cancelled_though_the_spool_hangs(cluster, gate):
    held = gate()
    cluster.stand_in("rm", f'[ "$1" = -f ] || ({held.command}); real "$@"')
    daemon = cluster.serve({"args": ["--hold"]})
    job = daemon.submit("true")
    cluster.wait_reason(job, "is pending")
    daemon.kill()
    [intent] = daemon.state.glob("slurm/*")
    whole = intent.read_bytes()
    intent.write_bytes(struct.pack("q", 1) + whole[8:136] + whole[168:])
    daemon.start().call("job.cancel", ids=[job])
    wait_for(lambda: cluster.jobs("cancelled"), "Slurm's job to be cancelled")
    held.release()
    cluster.wait_clean()


def test_a_hung_spool_does_not_block_the_daemon(cluster, gate):
    daemon, held = cluster.serve(), gate()
    job = daemon.submit(held.argv)
    held.wait_started()
    [attempt] = cluster.spool.iterdir()
    (attempt / "report").rename(attempt / "kept")
    os.mkfifo(attempt / "hang")
    (attempt / "report").symlink_to("hang")

    def hold_a_visit():
        with contextlib.suppress(OSError):  # a writer gets in only once a reader waits
            return os.open(attempt / "hang", os.O_WRONLY | os.O_NONBLOCK)

    writer = wait_for(hold_a_visit, "a visit to hang")
    assert daemon.run("true")["state"] == "succeeded"
    (attempt / "kept").rename(attempt / "report")
    os.write(writer, (attempt / "report").read_bytes())
    os.close(writer)
    held.release()
    assert daemon.wait(job)["state"] == "succeeded"


@pytest.mark.parametrize("reuse", [False, True])
def test_a_job_whose_folder_is_removed_is_stopped_and_lost(cluster, gate, reuse):
    daemon, held = cluster.serve({"reuse": reuse}, keep_alive=0), gate()
    job = daemon.submit(held.argv)
    held.wait_started()
    [attempt] = cluster.spool.iterdir()
    attempt.rename(daemon.folder / "taken")
    assert verdict(daemon.wait(job)) == ("lost", None, 1)
    assert not cluster.jobs("running")
    cluster.wait_clean()


@pytest.mark.parametrize("reuse", [False, True])
def test_a_node_that_cannot_reach_the_spool(cluster, daemon, reuse):
    # In the daemon's own mount namespace, the spool is another folder than the nodes see.
    daemon.argv[:0] = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"',
                       str(cluster.spool)]
    record = cluster.serve({"reuse": reuse}).run("true")
    assert record["state"] == "failed" and "reach slurm.spool?" in record["reason"]


def test_a_daemon_on_a_copy_leaves_the_originals_job_alone(cluster, sandbox, gate):
    daemon, held, copy = cluster.serve(), gate(), sandbox.daemon()
    job = daemon.submit(held.argv)
    cluster.wait_reason(job, "is running")
    subprocess.run(["cp", "-a", daemon.state, copy.state], check=True)
    assert copy.start(daemon.config.read_text(), env=daemon.env).job(job)["state"] == "lost"
    assert not list((copy.state / "slurm").iterdir())
    copy.stop()
    held.release(code=7)
    assert verdict(daemon.wait(job)) == ("failed", 7, 1)


def test_pwd_is_the_jobs_own_and_leftovers_are_named(cluster, folder):
    daemon = cluster.serve()
    job = daemon.run(["printenv", "PWD"], base_env={"PWD": "/", "PATH": "/usr/bin"})
    assert daemon.output(job["id"]).decode() == f"{folder}\n"
    assert "which were ended: sleep" in daemon.run("sleep 99 &")["reason"]
