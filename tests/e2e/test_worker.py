"""Workers as processes: their names, settings, hooks and replacement."""

import os
import shutil

import psutil

from harness import wait_for
from harness.crashing import wait_gone


def start(daemon, **settings):
    daemon.start({"pools": {"default": {"max_size": 1, **settings}}})


def only_worker(daemon):
    [worker] = daemon.pool()["worker_list"]
    return psutil.Process(worker["pid"])


def test_ps_shows_the_pool_and_slot(daemon):
    daemon.start({"pools": {"build": {"core_size": 2, "prestart": True}}})
    workers = daemon.pool("build")["worker_list"]
    assert sorted(worker["slot"] for worker in workers) == [1, 2]
    for worker in workers:
        words = wait_for(psutil.Process(worker["pid"]).cmdline, "the worker's exec to be over")
        assert words == ["poold-worker", "build", str(worker["slot"])]


def test_one_worker_runs_job_after_job(daemon):
    start(daemon)
    parents = {int(daemon.output(daemon.run("echo $PPID")["id"])) for _ in range(3)}
    assert parents == {only_worker(daemon).pid}


def test_a_dead_idle_worker_is_replaced(daemon):
    start(daemon, prestart=True)
    worker = only_worker(daemon)
    worker.kill()
    wait_for(lambda: [w for w in daemon.pool()["worker_list"] if w["pid"] != worker.pid])
    assert daemon.run(["true"])["state"] == "succeeded"


def test_a_dead_busy_worker_loses_its_job_and_the_queue_goes_on(daemon, gate):
    start(daemon)
    held = gate()
    job, behind = daemon.submit(held.argv), daemon.submit(["true"])
    shell = held.wait_started()
    only_worker(daemon).kill()
    assert daemon.wait(job)["state"] == "lost"
    assert daemon.wait(behind)["state"] == "succeeded"
    wait_gone(shell)
    assert held.pids() == [shell]


def test_a_job_stays_queued_while_no_worker_will_start(daemon, sandbox):
    daemon.argv[0] = shutil.copy(sandbox.build / "poold", sandbox.folder)
    start(daemon)
    job = daemon.submit(["true"])
    assert "poold-worker" in wait_for(lambda: daemon.pool()["reason"])
    assert daemon.job(job)["state"] == "queued"
    (sandbox.folder / "poold-worker").symlink_to(sandbox.build / "poold-worker")
    assert daemon.wait(job)["state"] == "succeeded"
    assert daemon.pool()["reason"] is None


def test_worker_settings_reach_the_job(daemon):
    cpu = max(os.sched_getaffinity(0))
    start(daemon, worker={"nice": 19, "io_class": "idle", "cpus": str(cpu), "env": {"WHO": "pool"},
                          "limits": {"nofile": 77, "cpu": "1h", "core": 0, "as": "8GiB"}})
    job = daemon.run("nice; ionice; grep Cpus_allowed_list /proc/self/status | cut -f2; echo $WHO;"
                     "ulimit -n; ulimit -t; ulimit -c; ulimit -v", env={"WHO": "job"})
    assert daemon.output(job["id"]).decode().split() == [
        "19", "idle", str(cpu), "pool", "77", "3600", "0", str(8 << 20)]


def test_changed_worker_settings_apply_to_the_next_job(daemon):
    start(daemon, worker={"limits": {"nofile": 77}})
    assert daemon.output(daemon.run("ulimit -n")["id"]) == b"77\n"
    daemon.call("pool.update", pool="default", worker={"limits": {"nofile": 99}})
    assert daemon.output(daemon.run("ulimit -n")["id"]) == b"99\n"


def test_hooks_run_around_the_job_with_the_pools_environment(daemon, folder):
    start(daemon, worker={"env": {"LOG": str(folder / "hooks")}}, hooks={
        "before": 'echo "before $POOLD_JOB_ID ${SECRET-unset}" >>$LOG',
        "after": 'echo "after $POOLD_STATE $POOLD_EXIT_CODE ${SECRET-unset}" >>$LOG; exit 9',
    })
    job = daemon.run("echo job $SECRET >>$LOG; exit 3", env={"SECRET": "s"})
    assert (job["state"], job["exit_code"]) == ("failed", 3)
    assert (folder / "hooks").read_text().splitlines() == [
        f"before {job['id']} unset", "job s", "after failed 3 unset"]
    assert daemon.run(["true"])["state"] == "succeeded"


def test_a_failing_before_hook_fails_the_job_without_running_it(daemon, folder):
    start(daemon, hooks={"before": "exit 4"})
    job = daemon.run("touch ran")
    assert (job["state"], job["exit_code"]) == ("failed", None)
    assert "before" in job["reason"]
    assert not (folder / "ran").exists()


def test_hooks_are_bounded_in_time(daemon):
    start(daemon, hooks={"after": "sleep 600", "timeout": "50ms"})
    assert daemon.run(["true"])["state"] == "succeeded"
    daemon.call("pool.update", pool="default", hooks={"before": "sleep 600"})
    assert daemon.run(["true"])["state"] == "failed"
