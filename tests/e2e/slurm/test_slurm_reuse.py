"""Allocations that run job after job."""

import pwd
import random
import time
from collections import Counter

import pytest

from harness import ms, wait_for
from harness.crashing import fault, kill, lines, verdict, wait_killed

REUSE = {"reuse": True}
COUNTED = "echo $POOLD_JOB_ID.$POOLD_ATTEMPT >>runs; echo out"
POINTS = ["slurm-recorded", "slurm-flushed", "slurm-submitting", "slurm-noted", "slurm-handing",
          "slurm-handed", "slurm-copied", "slurm-concluding", "heard-end"]


def wait_all_given_back(cluster):
    wait_for(lambda: not cluster.jobs("pending,running,completing"), "Slurm to be idle")
    cluster.wait_clean()


def test_many_jobs_share_few_allocations_which_are_then_given_back(cluster, poolctl):
    daemon = cluster.serve(REUSE, max_size=6, keep_alive="2s")
    done = poolctl("map", "--output", "echo", ":::", *range(300))
    assert done.stdout.split() == [str(item) for item in range(300)]
    assert len(cluster.jobs()) <= 6
    assert {str(daemon.job(job)["backend_id"]) for job in range(1, 301)} <= set(cluster.jobs())
    assert all(len(list(folder.glob("*.1"))) <= 2 for folder in cluster.spool.iterdir())
    wait_all_given_back(cluster)


def test_jobs_stay_queued_and_go_to_the_first_allocation_that_starts(cluster, poolctl):
    daemon = cluster.serve({**REUSE, "args": ["--hold"], "time": "1h"}, core_size=3, max_size=3)
    jobs = [daemon.submit("true") for _ in range(4)]
    wait_for(lambda: "is pending (JobHeld" in daemon.call("job.why", id=1)["reason"])
    assert daemon.call("job.why", id=1)["cause"] == "backend"
    assert daemon.count(state=["queued"]) == 4 and "allocation" in daemon.job(4)["reason"]
    wait_for(lambda: len(cluster.jobs()) == 3)
    cluster.run("scontrol", "release", "2")
    assert {daemon.wait(job)["backend_id"] for job in jobs} == {2}
    workers = {each["backend_id"]: each for each in daemon.pool()["worker_list"]}
    assert [workers[number]["state"] for number in (1, 2, 3)] == ["pending", "idle", "pending"]
    assert 3500 < ms(workers[2]["ends_at"]) / 1000 - time.time() <= 3600
    row = next(line for line in poolctl("pool", "show", "default").stdout.splitlines()
               if " idle " in line).split()
    assert row[-3:-1] == ["2", workers[2]["node"]] and row[-1].startswith(("59m", "1h"))
    daemon.stop()
    wait_for(lambda: not cluster.jobs("pending,running"), "the allocations to be given back")


def test_a_job_does_not_start_where_its_timeout_would_not_fit(cluster, poolctl):
    daemon = cluster.serve({**REUSE, "time": "1h"}, max_size=1)
    assert daemon.run("true", timeout="50m")["backend_id"] == 1
    cluster.run("scontrol", "update", "JobId=1", "TimeLimit=10")
    wait_for(lambda: ms(daemon.pool()["worker_list"][0]["ends_at"]) / 1000 - time.time() < 601)
    assert daemon.run("true", timeout="5m")["backend_id"] == 1
    assert daemon.run("true", timeout="50m")["backend_id"] == 2
    assert "less than their slurm.time of 1h" in poolctl(
        "submit", "--timeout", "1h", "true", code=64).stderr
    daemon.reload(cluster.config({**REUSE, "args": ["--time=5"]}, max_size=1))
    record = daemon.run("true", timeout="6m")
    assert record["state"] == "failed" and "of a new allocation" in record["reason"]
    assert daemon.run("true")["backend_id"] == 3


def test_the_end_of_an_allocation_interrupts_and_requeue_covers_it(cluster, gate):
    daemon, held = cluster.serve({**REUSE, "time": "5m"}, max_size=2), gate()
    plain, again = daemon.submit(held.argv), daemon.submit(held.argv, requeue=True)
    held.wait_started(2)
    for number in cluster.jobs():
        cluster.run("scontrol", "update", f"JobId={number}", "EndTime=now+1")
    wait_for(lambda: len(held.pids()) == 3 and daemon.job(plain)["finished_at"], timeout=120)
    assert (daemon.job(plain)["state"], daemon.job(plain)["reason"]) == (
        "interrupted", "its allocation ended: it reached Slurm's time limit")
    held.release()
    assert verdict(daemon.wait(again)) == ("succeeded", 0, 2)


@pytest.mark.slurm_conf("PreemptType=preempt/partition_prio", "PreemptMode=CANCEL")
def test_a_preemption_interrupts(cluster, gate):
    cluster.run("scontrol", "create", "PartitionName=urgent", "Nodes=n2", "PriorityTier=9")
    daemon, held = cluster.serve({**REUSE, "partition": "other", "cpus": 4}), gate()
    job = daemon.submit(held.argv)
    held.wait_started()
    cluster.run("sbatch", "-o", "/dev/null", "-p", "urgent", "-c", "4", "--wrap=true")
    record = daemon.wait(job)
    assert (record["state"], record["reason"]) == (
        "interrupted", "its allocation ended: Slurm preempted it")


def test_a_warning_from_slurm_interrupts_and_ends_the_allocation(cluster, gate):
    daemon, held = cluster.serve(REUSE, max_size=1), gate()
    job, later = daemon.submit(held.argv), daemon.submit("true")
    held.wait_started()
    cluster.run("scancel", "--batch", "--signal=USR1", "1")
    record = daemon.wait(job)
    assert (record["state"], record["reason"]) == (
        "interrupted", "Slurm sent its allocation SIGUSR1")
    assert daemon.wait(later)["backend_id"] == 2 and "warning" not in daemon.log_text()


def test_a_submit_limit_is_no_standstill_while_an_allocation_works(cluster, gate, folder):
    cluster.stand_in("sbatch", f'mkdir {folder}/one || exit 1; real "$@"')
    daemon, held = cluster.serve(REUSE), gate()
    jobs = [daemon.submit(held.argv) for _ in range(3)]
    held.wait_started()
    why = daemon.call("job.why", id=jobs[-1])
    assert why["cause"] == "backend" and "waits for an allocation" in why["reason"]
    held.release(count=3)
    assert {daemon.wait(job)["state"] for job in jobs} == {"succeeded"}


def test_a_cancel_or_a_timeout_leaves_the_allocation_to_the_next_job(cluster, gate):
    daemon, held = cluster.serve(REUSE, max_size=1), gate()
    job = daemon.submit(held.argv)
    held.wait_started()
    daemon.call("job.cancel", ids=[job])
    assert daemon.wait(job)["state"] == "cancelled"
    assert daemon.run("sleep 60", timeout=0.1)["state"] == "timed-out"
    for _ in range(20):
        daemon.call("job.cancel", ids=[daemon.submit("sleep 60")])
    assert daemon.run("true")["state"] == "succeeded" and cluster.jobs() == ["1"]


def test_a_forced_start_gets_an_allocation_of_its_own(cluster, gate, poolctl):
    daemon, held = cluster.serve(REUSE, max_size=1), gate()
    daemon.submit(held.argv)
    held.wait_started()
    job = daemon.submit("true")
    poolctl("start", job)
    assert daemon.wait(job)["backend_id"] == 2
    wait_for(lambda: cluster.jobs("running") == ["1"], "the second to be given back")
    held.release()


def test_allocations_are_those_of_the_workers_user(cluster):
    daemon = cluster.serve(REUSE, worker={"user": "nobody"}, prestart=True, max_size=1)
    wait_for(lambda: cluster.jobs(columns="%u") == ["nobody"])
    assert daemon.output(daemon.run("id -u")["id"]) == b"%d\n" % pwd.getpwnam("nobody").pw_uid
    daemon.reload(cluster.config(REUSE, max_size=1))
    assert daemon.output(daemon.run("id -u")["id"]) == b"0\n"


def test_with_no_daemon_jobs_finish_and_allocations_end(cluster, gate):
    daemon, held = cluster.serve(REUSE, max_size=2, core_size=2, prestart=True,
                                 keep_alive=0), gate()
    job = daemon.submit(held.argv)
    held.wait_started()
    wait_for(lambda: len(cluster.workers()) == 2)
    daemon.kill()
    wait_for(lambda: len(cluster.jobs("running")) == 1, "the idle one to end")
    held.release(code=4)
    wait_for(lambda: not cluster.jobs("running,completing"), "the other to end")
    daemon.start(cluster.config(REUSE))
    assert verdict(daemon.wait(job)) == ("failed", 4, 1)
    cluster.wait_clean()


def test_a_restart_keeps_a_busy_allocation_and_cancels_a_pending_one(cluster, gate):
    daemon, held = cluster.serve({**REUSE, "partition": "other", "cpus": 4}, max_size=2), gate()
    first, second = daemon.submit(held.argv), daemon.submit("true")
    held.wait_started()
    wait_for(lambda: all(each.get("backend_id") for each in daemon.pool()["worker_list"]))
    [pending] = cluster.jobs("pending")
    daemon.kill()
    daemon.start()
    wait_for(lambda: cluster.jobs("cancelled") == [pending])
    held.release()
    assert daemon.wait(first)["backend_id"] == daemon.wait(second)["backend_id"]


@pytest.mark.build("faults")
@pytest.mark.parametrize("point", POINTS)
def test_a_crash_neither_doubles_nor_loses(cluster, daemon, folder, point):
    count = 2 if POINTS.index(point) >= POINTS.index("slurm-handing") else 1
    cluster.serve(REUSE, fault(daemon, f"{point}:{count}:kill"), max_size=1, keep_alive="0.2s")
    daemon.call("pool.pause", pool="default")
    jobs = [daemon.submit(COUNTED) for _ in range(3)]
    daemon.connect().send("pool.resume", pool="default")
    wait_killed(daemon)
    daemon.start()
    daemon.call("pool.resume", pool="default")
    assert [(verdict(daemon.wait(job)), daemon.output(job)) for job in jobs] == \
        [(("succeeded", 0, 1), b"out\n")] * 3
    assert lines(folder / "runs") == ["1.1", "2.1", "3.1"]
    wait_all_given_back(cluster)


def test_a_job_for_a_dead_worker_goes_to_another_and_one_that_it_ran_is_lost(cluster, gate):
    daemon, held = cluster.serve({**REUSE, "poll": "20s"}, max_size=1), gate()
    daemon.run("true")
    kill(*cluster.workers())
    job = daemon.submit(held.argv)
    held.wait_started()
    kill(*cluster.workers())
    record = daemon.wait(job)
    assert verdict(record) == ("lost", None, 1) and record["backend_id"] == 2
    assert record["reason"] == "its allocation ended: its worker died"


def test_a_worker_that_cannot_report_ends_so_that_its_job_does(cluster):
    record = cluster.serve(REUSE).run("prlimit --pid $PPID --fsize=0:")
    assert verdict(record) == ("lost", None, 1)


def test_a_node_that_cannot_run_the_worker_fails_no_job_that_another_can(cluster, folder, gate):
    (folder / "worker").write_text(f'#!/bin/sh\n[ ! -e {folder}/broken ] && exec ./worker "$@"\n')
    (folder / "worker").chmod(0o755)
    daemon, held = cluster.serve({**REUSE, "worker": str(folder / "worker")}), gate()
    daemon.submit(held.argv)
    held.wait_started()
    (folder / "broken").touch()
    job = daemon.submit("true")
    wait_for(lambda: len(cluster.jobs("failed")) > 1, "two allocations to fail")
    held.release()
    assert daemon.wait(job)["backend_id"] == 1


def test_one_final_refusal_serves_for_many_jobs(cluster):
    cluster.stand_in("sbatch", 'real "$@"')
    daemon = cluster.serve({**REUSE, "partition": "nope"}, max_size=2)
    jobs = daemon.submit_many([{"argv": ["true"]}] * 100)
    assert {daemon.wait(job)["state"] for job in jobs} == {"failed"}
    assert len(cluster.calls("sbatch")) < 20


def test_an_allocation_that_is_heard_of_late_is_exchanged(cluster, folder):
    cluster.stand_in("squeue", f'[ -e {folder}/answers ] && real "$@"')
    daemon = cluster.serve({**REUSE, "time": "1m", "poll": "1s"}, max_size=1)
    job = daemon.submit("true", timeout="50s")
    wait_for(lambda: any(used >= "0:11" for used in cluster.jobs(columns="%M")), "time to pass")
    (folder / "answers").touch()
    record = daemon.wait(job)
    assert (record["state"], record["backend_id"]) == ("succeeded", 2)


def test_a_pool_that_leaves_slurm_keeps_nothing_of_it(cluster, gate):
    local, held = {"pools": {"default": {"max_size": 3}}}, gate()
    cluster.run("scontrol", "update", "PartitionName=main", "State=DRAIN")
    daemon = cluster.serve(backend="local")
    first = daemon.submit(held.argv)
    held.wait_started()
    daemon.kill()
    daemon.start(cluster.config(REUSE))
    cluster.wait_reason([daemon.submit(held.argv) for _ in range(3)][-1], "refuses")
    daemon.reload(local)
    assert (daemon.pool()["running"], daemon.pool()["reason"]) == (3, None)
    daemon.call("job.cancel", ids=[first])
    held.wait_started(4)
    held.release(count=3)


@pytest.mark.slurm_conf("MessageTimeout=2")
def test_allocations_work_on_while_the_controller_is_down(cluster):
    daemon = cluster.serve(REUSE, max_size=2)
    daemon.run("true")
    cluster.control("stop", "controller")
    jobs = daemon.submit_many([{"command": COUNTED}] * 50)
    assert {verdict(daemon.wait(job)) for job in jobs} == {("succeeded", 0, 1)}


@pytest.mark.slurm_conf("SlurmdTimeout=6", "MessageTimeout=2")
def test_kills_of_everything_lose_no_job_and_run_no_attempt_twice(cluster, folder):
    daemon, chance = cluster.serve(REUSE, keep_alive="1s"), random.Random(20)
    jobs = daemon.submit_many([{"command": f"{COUNTED}; sleep 0.05"}] * 1500, retries=9,
                              retry_delay=0)

    def after_progress():
        enough = min(len(lines(folder / "runs")) + chance.randint(20, 60), len(jobs))
        wait_for(lambda: len(lines(folder / "runs")) >= enough, "more jobs to run", timeout=90)

    for victim in ["daemon", "worker"] * 3 + ["controller", "worker", "node", "daemon"]:
        after_progress()
        if victim == "worker":
            kill(chance.choice(wait_for(cluster.workers)))
        elif victim == "daemon":
            daemon.kill()
            daemon.start()
        elif victim == "node":
            cluster.control("stop", "n1")
        else:
            cluster.control("stop", "controller")
            after_progress()
            cluster.control("start", "controller")
    wait_for(lambda: daemon.count(state=["succeeded"]) == len(jobs), "every job", timeout=180)
    runs = Counter(lines(folder / "runs"))
    attempts = {f"{job}.{number}": each["state"] for job in jobs
                for number, each in enumerate(daemon.job(job)["attempts"], 1)}
    assert set(runs.values()) == {1} and set(runs) <= set(attempts)
    assert all(name in runs for name, state in attempts.items() if state == "succeeded")
    assert len(jobs) < len(attempts) <= len(jobs) + 4 + 4  # the workers, and those of the node
    print(Counter(attempts.values()))
    wait_for(lambda: not cluster.jobs("pending,running"), "Slurm to be idle")
    cluster.wait_clean()
