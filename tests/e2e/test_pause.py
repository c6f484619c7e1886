"""pause, resume, a running job's timeout, and start."""

import time

import psutil
import pytest

from harness import DEADLINE, given_time, ms, wait_for
from harness.crashing import fault, one_worker, wait_killed, worker_of
from harness.processes import wait_status

TREE = "(setsid sleep 99 &); sleep 99 & echo ready; wait"


def processes_of(daemon, job):
    wait_for(lambda: b"ready" in daemon.output(job))
    return worker_of(daemon.job(job)["pid"]).children(recursive=True)


def wait_all(processes, status):
    for process in processes:
        wait_status(process.pid, status)


def outlast(daemon, timeout):
    """Returns once another job has run past this timeout."""
    assert daemon.run(["sleep", "99"], timeout=timeout)["state"] == "timed-out"


def test_all_its_processes_stop_and_go_on(daemon, poolctl):
    daemon.start()
    job = daemon.submit(TREE)
    processes = processes_of(daemon, job)
    assert len(processes) == 3
    assert "no paused job" in poolctl("resume", job, code=1).stderr
    for _ in range(2):
        assert "paused 1 job" in poolctl("pause", "last").stderr
    wait_all(processes, psutil.STATUS_STOPPED)
    record = poolctl.json("show", job)
    assert (record["state"], record["paused"]) == ("running", True)
    assert f"pid           {record['pid']}\n" in poolctl("show", job).stdout
    assert " paused " in poolctl("ls").stdout
    why = poolctl.json("why", job)
    assert (why["cause"], f"resume {job}" in why["advice"]) == ("job-paused", True)
    processes[-1].resume()
    wait_all(processes, psutil.STATUS_STOPPED)
    poolctl("resume", "--all")
    wait_all(processes, psutil.STATUS_SLEEPING)
    poolctl("pause", job)
    poolctl("signal", "CONT", "last")
    assert not daemon.job(job)["paused"]
    wait_all(processes, psutil.STATUS_SLEEPING)


def test_a_shell_does_not_see_its_job_stop(daemon, poolctl):
    daemon.start()
    job = poolctl.submit("--tty", "bash", "--norc", "-i")
    poolctl("send", job, "sh -c 'echo rea\"\"dy; read -r x; echo \"<$x>\"'; exit")
    processes = processes_of(daemon, job)
    for _ in range(10):
        poolctl("pause", job)
        wait_all(processes, psutil.STATUS_STOPPED)
        poolctl("resume", job)
    poolctl("send", job, "line")
    assert daemon.wait(job)["exit_code"] == 0 and b"<line>" in daemon.output(job)


def test_what_a_shell_has_suspended_stays_so(daemon, poolctl):
    daemon.start()
    job = poolctl.submit("--tty", "bash", "--norc", "-i")
    poolctl("send", job, "sh -c 'echo rea\"\"dy; exec sleep 99'")
    shell, child = processes_of(daemon, job)
    poolctl("send", "--raw", job, "\x1a")
    wait_for(lambda: b"Stopped" in daemon.output(job))
    poolctl("pause", job)
    wait_status(shell.pid, psutil.STATUS_STOPPED)
    poolctl("resume", job)
    wait_status(shell.pid, psutil.STATUS_SLEEPING)
    assert child.status() == psutil.STATUS_STOPPED


def test_a_command_that_does_not_suit_a_job_says_what_does(daemon, poolctl):
    daemon.start()
    held, paused = daemon.submit("true", hold=True), daemon.submit(["sleep", "99"])
    poolctl("pause", paused)
    assert f"poolctl release {held}" in poolctl("resume", held, code=1).stderr
    assert f"is paused; `poolctl resume {paused}`" in poolctl("start", paused, code=1).stderr
    stop = poolctl.spawn("daemon", "stop", "--drain")
    assert f"job {paused} is paused" in stop.stderr.readline()
    daemon.call("job.cancel", ids=[paused])
    stop.communicate(timeout=DEADLINE)


def test_a_job_that_passed_another_keeps_to_its_timeout(machine, daemon):
    cpus = next(each["total"] for each in daemon.call("resource.list")["resources"]
                if each["name"] == "cpus")
    daemon.call("pool.update", pool="shared", core_size=4, max_size=4)
    earlier = machine.submit("first", "-p", "shared", "--cpus", cpus / 2, "--timeout", "1h",
                             "sleep", "99")
    large = daemon.submit("true", pool="shared", cpus=cpus)
    job = machine.submit("first", "-p", "shared", "--cpus", cpus / 2, "--timeout", "10m",
                         "sleep", "99")
    for words in ["set", job, "--timeout", "2h"], ["pause", job]:
        assert "has passed a job" in machine.ctl("first", *words, code=1).stderr
    machine.ctl("first", "set", job, "--timeout", "9m")
    machine.ctl("first", "set", earlier, "--timeout", "2h")
    daemon.ctl("set", job, "--timeout", "20m")
    daemon.call("job.cancel", ids=[large])
    machine.ctl("first", "set", job, "--timeout", "2h")


def test_the_timeout_stands_still_also_through_a_crash(daemon):
    daemon.start({"pools": {"default": {"max_size": 2}}})
    job = daemon.submit(TREE, timeout="1h")
    processes = processes_of(daemon, job)
    daemon.call("job.pause", ids=[job])
    wait_all(processes, psutil.STATUS_STOPPED)
    timeout = time.time() - ms(daemon.job(job)["started_at"]) / 1000 + 0.3
    daemon.call("job.set", ids=[job], set={"timeout": timeout})
    daemon.kill()
    daemon.start()
    outlast(daemon, 0.6)
    assert daemon.job(job)["paused"]
    daemon.call("job.resume", ids=[job])
    record = daemon.wait(job)
    assert (record["state"], record["paused"], record["pid"]) == ("timed-out", False, None)


@pytest.mark.build("faults")
def test_a_pause_that_was_stored_takes_effect_after_a_crash(daemon):
    daemon.start(env=fault(daemon, "backend-adjust:1:kill"))
    job = daemon.submit(TREE)
    processes = processes_of(daemon, job)
    daemon.rpc.send("job.pause", ids=[job])
    wait_killed(daemon)
    assert all(process.status() != psutil.STATUS_STOPPED for process in processes)
    daemon.start()
    assert daemon.job(job)["paused"]
    wait_all(processes, psutil.STATUS_STOPPED)


def test_a_paused_job_can_be_cancelled_and_cleans_up(daemon):
    daemon.start()
    job = daemon.submit(f"trap 'echo bye; exit' TERM; {TREE}", kill_grace="1h")
    processes = processes_of(daemon, job)
    daemon.call("job.pause", ids=[job])
    wait_all(processes, psutil.STATUS_STOPPED)
    daemon.call("job.cancel", ids=[job])
    assert daemon.wait(job)["state"] == "cancelled" and b"bye" in daemon.output(job)


def test_a_job_that_is_paused_in_its_hook_begins_paused(daemon, gate):
    hook = gate()
    daemon.start({"pools": {"default": {"hooks": {"before": hook.command}}}})
    job = daemon.submit(["sleep", "99"])
    shell = hook.wait_started()
    daemon.call("job.pause", ids=[job])
    hook.release()
    wait_status(wait_for(lambda: (pid := daemon.job(job)["pid"]) != shell and pid), "stopped")


def test_the_timeout_and_the_name_of_a_running_job_can_be_moved(daemon, poolctl):
    daemon.start({"pools": {"default": {"max_size": 2}}})
    job = daemon.submit(["sleep", "99"], timeout="1h", cpus=0.5)
    poolctl("set", job, "--timeout", "none", "--name", "long")
    record = daemon.job(job)
    assert (record["timeout"], record["name"], record["state"]) == (None, "long", "running")
    assert "no unstarted job" in poolctl("set", job, "--retries", "1", code=1).stderr
    poolctl("set", "--name", "long", "--timeout", "10ms")
    assert daemon.wait(job)["reason"] == "it ran past its timeout of 10ms"


def test_a_longer_timeout_saves_a_job(daemon, gate):
    daemon.start({"pools": {"default": {"max_size": 2}}})

    def check():
        held = gate()
        job = daemon.submit(held.argv, timeout=0.5)
        daemon.call("job.set", ids=[job], set={"timeout": "1h"})
        outlast(daemon, 0.7)
        held.release()
        assert daemon.wait(job)["state"] == "succeeded"

    given_time(0.5 + 0.7, check)


def test_under_a_ceiling_a_pause_buys_no_time_and_only_root_gives_more(machine, daemon):
    daemon.call("pool.update", pool="solo", ceilings={"timeout": "1h"})
    job = machine.submit("first", "-p", "solo", "sleep", "99")
    held = machine.submit("first", "-p", "solo", "--hold", "true")
    for each in job, held:
        machine.ctl("first", "set", each, "--timeout", "2h", code=77)
    assert "once it runs" in daemon.ctl("set", held, "--timeout", "2h", code=1).stderr
    daemon.ctl("set", job, "--timeout", "2h")
    machine.ctl("first", "set", job, "--name", "renamed")
    assert daemon.job(job)["timeout"] == 7200
    machine.ctl("first", "pause", job)
    daemon.call("pool.update", pool="solo", ceilings={"timeout": "50ms"})
    machine.ctl("first", "set", job, "--unset", "timeout")
    record = daemon.wait(job)
    assert (record["state"], "counts pauses" in record["reason"]) == ("timed-out", True)


def test_a_job_that_its_caller_runs_cannot_be_paused(daemon):
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct",
                                        "rejection": "caller-runs"}}})
    daemon.submit(["sleep", "99"])
    job = daemon.submit(["true"], caller_can_run=True)
    assert "in the client" in daemon.ctl("pause", job, code=1).stderr
    assert "in the client" in daemon.ctl("set", job, "--timeout", "1h", code=1).stderr
    daemon.ctl("set", job, "--name", "mine")
    assert "terminal" in daemon.ctl("submit", "--tty", "true", code=75).stderr
    daemon.call("job.report", id=job, exit_code=0)


def test_start_passes_the_pools_size_which_then_holds_again(daemon, poolctl, gate):
    daemon.start({**one_worker(), "resources": {"cpus": 1}})
    first, forced, rest = gate(), gate(), gate()
    daemon.submit(first.argv, cpus=1)
    queued = daemon.submit(rest.argv)
    daemon.call("batch.open", name="b", limit=1)
    daemon.submit(rest.argv, batch="b")
    jobs = [daemon.submit(forced.argv, **fields)
            for fields in ({"cpus": 1}, {"hold": True}, {"delay": "1h"}, {"batch": "b"})]
    assert f"poolctl start {queued}" in poolctl.json("why", queued)["advice"]
    daemon.call("pool.pause", pool="default")
    assert "started 4 jobs" in poolctl("start", *jobs).stderr
    daemon.call("pool.resume", pool="default")
    forced.wait_started(4)
    daemon.kill()
    daemon.start()
    first.release()
    daemon.wait(1)
    assert daemon.job(queued)["state"] == "queued"
    forced.release(count=4)
    rest.wait_started()
    daemon.wait_pool(workers=1, running=1, queued=1)
    assert {daemon.job(job)["state"] for job in jobs} == {"succeeded"}
    assert "no unstarted job" in poolctl("start", 1, code=1).stderr


def test_start_refuses_what_could_not_work(daemon, poolctl):
    daemon.start({"resources": {"gpus": ["a"]}})
    holder = daemon.submit(["sleep", "99"], gpus=1)
    for fields, words in [({"after": [holder]}, "waits for other jobs"),
                          ({"gpus": 1, "hold": True}, "GPUs that it needs are taken")]:
        job = daemon.submit(["true"], **fields)
        assert words in poolctl("start", job, code=1).stderr
        assert daemon.job(job)["state"] == "waiting"


def test_on_a_shared_daemon_only_root_passes_a_limit(machine, daemon):
    def held(pool, *words):
        return machine.submit("first", "-p", pool, "--hold", *words, "sleep", "99")

    machine.ctl("first", "start", held("solo"))
    daemon.call("pool.update", pool="shared", ceilings={"running_per_user": 1})
    machine.ctl("first", "start", held("shared", "--delay", "1h"))
    for pool, limit in ("solo", "pool's size"), ("shared", "running_per_user"):
        job = held(pool)
        assert limit in machine.ctl("first", "start", job, code=77).stderr
        assert daemon.job(job)["held"]
        daemon.ctl("start", job)
        assert daemon.job(job)["state"] == "running"


def test_start_is_no_way_to_take_a_worker_that_has_just_become_free(machine, daemon):
    daemon.submit_many([{"argv": ["sleep", "0.01"], "pool": "solo"}] * 1000
                       + [{"argv": ["sleep", "99"], "pool": "solo"}])
    user = machine.connect("first")
    user.pipeline("job.submit", [{"argv": ["true"], "pool": "solo", "name": "late"}] * 3000)
    assert [user.call("job.start", name="late")["count"] for _ in range(5)] == [0] * 5
