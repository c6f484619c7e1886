"""Running jobs outlive the daemon, and the recovery table settles those that did not."""

import signal
import subprocess

import psutil
import pytest

from harness import alive, wait_for
from harness.crashing import fault, install, kill, lines, one_worker, verdict, wait_gone, worker_of
from harness.processes import frozen


@pytest.fixture(params=["kill", "usr2", "restart", "upgrade"])
def replace(request, daemon):
    """Puts another daemon in the place of the running one."""
    if request.param == "upgrade":
        install(daemon)

    def run():
        instance = daemon.call("daemon.info")["instance"]
        if request.param == "kill":
            daemon.kill()
        elif request.param == "usr2":
            daemon.stop(signal.SIGUSR2)
        else:
            if request.param == "upgrade":
                install(daemon)
            daemon.ctl("daemon", "restart")
        daemon.reconnect() if daemon.running else daemon.start()
        assert daemon.call("daemon.info")["instance"] != instance
        with open(f"/proc/{daemon.pid}/maps") as maps:
            assert "poold (deleted)" not in maps.read()
    return run


def test_an_adopted_job_keeps_its_slot_output_and_status(daemon, gate, replace):
    held = gate()
    daemon.start(one_worker())
    job = daemon.submit(f"seq 50000; echo e1 >&2; ({held.command}); seq 50001 99999; echo e2 >&2;"
                        "exit 3")
    behind = daemon.submit(["true"])
    held.wait_started()
    replace()
    replace()
    pool = daemon.pool()
    assert (pool["workers"], pool["running"], pool["queued"]) == (1, 1, 1)
    held.release()
    assert verdict(daemon.wait(job)) == ("failed", 3, 1)
    assert daemon.output(job).split() == [b"%d" % n for n in range(1, 100000)]
    assert daemon.output(job, "stderr") == b"e1\ne2\n"
    assert daemon.wait(behind)["started_at"] >= daemon.job(job)["finished_at"]
    assert len(held.pids()) == 1


def test_an_adopted_job_times_out_and_can_be_cancelled_or_signalled(daemon, gate, replace):
    held = gate()
    daemon.start({"pools": {"default": {"max_size": 3}}})
    cancelled, signalled = daemon.submit(held.argv), daemon.submit(held.argv)
    held.wait_started(2)
    timed = daemon.submit(["sleep", "600"], timeout="400ms")
    replace()
    daemon.call("job.cancel", ids=[cancelled])
    daemon.call("job.signal", ids=[signalled], signal="USR1")
    assert daemon.wait(cancelled)["state"] == "cancelled"
    assert daemon.wait(signalled)["signal"] == signal.SIGUSR1
    assert daemon.wait(timed)["state"] == "timed-out"
    wait_gone(*held.pids())


def test_the_queue_counters_overrides_keys_and_ids_carry_over(daemon, gate, folder, replace):
    held = gate()
    daemon.start(one_worker())
    done = daemon.run(["true"], key="once")
    daemon.call("pool.update", pool="default", queue_capacity=4)
    daemon.submit(held.argv)
    jobs = [daemon.submit("echo $POOLD_JOB_ID >>order", priority=p) for p in [0, 5, 0, 5]]
    assert daemon.rpc.error("job.submit", argv=["true"]).reason == "rejected"
    held.wait_started()
    before = daemon.pool()
    replace()
    assert daemon.pool() | {"worker_list": 0} == before | {"worker_list": 0}
    assert daemon.submit(["true"], key="once") == done["id"]
    assert daemon.rpc.error("job.submit", argv=["false"], key="once").reason == "invalid"
    held.release()
    daemon.call("job.await", ids=jobs)
    assert lines(folder / "order") == [str(jobs[n]) for n in [1, 3, 0, 2]]
    assert daemon.submit(["true"]) == jobs[-1] + 1


def test_what_ended_while_no_daemon_ran_gets_its_true_status(daemon, gate):
    exits, dies = gate(), gate()
    daemon.start({"pools": {"default": {"max_size": 3}}})
    jobs = [daemon.submit(f"({exits.command}); echo late; exit 7"), daemon.submit(dies.argv),
            daemon.submit(["sleep", "600"], timeout="300ms")]
    exits.wait_started()
    shell = psutil.Process(dies.wait_started())
    workers = [worker["pid"] for worker in daemon.pool()["worker_list"]]
    daemon.kill()
    exits.release()
    shell.send_signal(signal.SIGUSR1)
    wait_gone(*workers)
    records = [daemon.start().job(jobs[0]), *map(daemon.job, jobs[1:])]
    assert [(r["state"], r["exit_code"], r["signal"]) for r in records] == [
        ("failed", 7, None), ("failed", None, signal.SIGUSR1), ("timed-out", None, signal.SIGTERM)]
    assert records[0]["finished_at"] <= daemon.call("daemon.info")["started_at"]
    assert daemon.output(jobs[0]) == b"late\n"
    wait_for(lambda: not list((daemon.state / "workers").iterdir()), "the records to be removed")


def test_a_silent_worker_keeps_its_slot(daemon, gate):
    held = gate()
    daemon.start(one_worker())
    job, behind = daemon.submit(held.argv), daemon.submit(["true"])
    worker = worker_of(held.wait_started())
    worker.suspend()
    daemon.kill()
    daemon.start()
    wait_for(lambda: "alive but silent" in daemon.log_text())
    assert [daemon.job(n)["state"] for n in (job, behind)] == ["running", "queued"]
    held.release(code=3)
    worker.resume()
    assert verdict(daemon.wait(job)) == ("failed", 3, 1)
    assert (daemon.wait(behind)["state"], len(held.pids())) == ("succeeded", 1)


@pytest.mark.parametrize("harm, word", [
    (lambda path: path.unlink(), "missing"),
    (lambda path: path.write_bytes(b""), "damaged"),
    (lambda path: path.write_bytes(path.read_bytes().replace(b"\3", b"\0")), "damaged"),
], ids=["removed", "emptied", "altered"])
def test_without_a_sound_record_a_job_is_lost_and_not_repeated(daemon, gate, harm, word):
    held = gate()
    job = daemon.start(one_worker()).submit(held.argv, requeue=True)
    worker = worker_of(held.wait_started())
    daemon.kill()
    held.release(code=3)
    wait_gone(worker.pid)
    [record] = [path for path in (daemon.state / "workers").iterdir() if path.is_file()]
    harm(record)
    assert verdict(daemon.start().job(job)) == ("lost", None, 1)
    assert word in daemon.job(job)["reason"]
    assert (daemon.run(["true"])["state"], len(held.pids())) == ("succeeded", 1)


@pytest.mark.parametrize("daemon_dies", [False, True])
def test_survivors_are_killed_before_a_lost_job_is_retried(daemon, gate, daemon_dies):
    held = gate()
    daemon.start(one_worker())
    job = daemon.submit('echo $POOLD_ATTEMPT; [ $POOLD_ATTEMPT = 2 ] && exit; trap "" TERM;'
                        'setsid "$@" & "$@"; :', args=held.argv, retries=1, retry_delay=0)
    held.wait_started(2)
    wait_for(lambda: daemon.output(job), "the worker to store the output")
    [worker] = psutil.Process(daemon.pid).children()
    if daemon_dies:
        daemon.kill()
    kill(worker)
    if daemon_dies:
        daemon.start()
    assert verdict(daemon.wait(job)) == ("succeeded", 0, 2)
    assert [each["state"] for each in daemon.job(job)["attempts"]] == ["lost", "succeeded"]
    assert daemon.call("job.output", id=job, attempt=1)["stdout"] == "1\n"
    wait_gone(*held.pids())


def test_a_callers_job_is_lost_if_the_caller_dies_while_no_daemon_runs(daemon, gate, poolctl):
    held = gate()
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct",
                                        "rejection": "caller-runs"}}})
    daemon.submit(gate().argv)
    caller = poolctl.spawn("submit", *held.argv)
    held.wait_started()
    daemon.kill()
    caller.kill()
    caller.communicate()
    held.release()
    assert verdict(daemon.start().wait(2)) == ("lost", None, 1)


def test_a_stop_requeues_at_no_cost_and_interrupts_adopted_jobs_too(daemon, gate):
    held = gate()
    daemon.start({"daemon": {"stop_grace": "20ms"}, "pools": {"default": {"max_size": 2}}})
    plain, again = daemon.submit(held.argv), daemon.submit(held.argv, requeue=True)
    held.wait_started(2)
    daemon.kill()
    daemon.start().stop()
    assert not any(map(alive, held.pids()))
    held.release()
    assert verdict(daemon.start().wait(again)) == ("succeeded", 0, 2)
    assert verdict(daemon.job(plain)) == ("interrupted", None, 1)


def test_a_drain_runs_the_queue_behind_an_adopted_job(daemon, gate, folder):
    held = gate()
    daemon.start(one_worker(stop_grace=0)).submit(held.argv)
    daemon.submit("touch ran")
    held.wait_started()
    daemon.kill()
    daemon.start().call("daemon.stop", drain=True)
    assert daemon.rpc.error("job.submit", argv=["true"]).reason == "unavailable"
    held.release()
    assert daemon.wait_exit() == 0
    assert (folder / "ran").exists() and not daemon.socket.exists()
    assert daemon.start().job(1)["state"] == "succeeded"


@pytest.fixture(params=["injected", "mounted"])
def start_in_another_boot(request, daemon, folder):
    if request.param == "injected":
        return lambda: daemon.start(env=fault(daemon, "same-boot:1:fail"))
    (folder / "boot_id").write_text("00000000-0000-4000-8000-000000000001\n")
    wrapper = ["unshare", "--mount", "sh", "-c",
               'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"',
               str(folder / "boot_id")]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode != 0:
        pytest.skip("only root can mount another boot id")

    def start():
        daemon.argv[:0] = wrapper
        daemon.start()
    return start


@pytest.mark.build("faults")
def test_after_a_reboot(daemon, gate, start_in_another_boot):
    held, ends = gate(), gate()
    daemon.start({"pools": {"default": {"max_size": 3}}})
    plain, again = daemon.submit(held.argv), daemon.submit(held.argv, requeue=True)
    ended, queued = daemon.submit(ends.argv, requeue=True), daemon.submit(["true"])
    held.wait_started(2)
    finisher = worker_of(ends.wait_started())
    daemon.kill()
    ends.release(code=3)
    wait_gone(finisher.pid)
    first, second = map(psutil.Process, held.pids())
    kill(worker_of(first.pid), worker_of(second.pid))
    start_in_another_boot()
    assert verdict(daemon.job(plain)) == ("lost", None, 1)
    assert "restarted" in daemon.job(plain)["reason"]
    assert alive(first.pid) and alive(second.pid), "a pid from another boot is a stranger's"
    kill(first, second)
    held.release()
    assert verdict(daemon.wait(again)) == ("succeeded", 0, 2)
    assert verdict(daemon.job(ended)) == ("failed", 3, 1)
    assert daemon.wait(queued)["state"] == "succeeded"


@pytest.mark.build("faults")
def test_after_a_reboot_an_empty_record_proves_nothing(daemon, folder):
    daemon.start(one_worker(), env=fault(daemon, "before-start:1:kill-both"))
    daemon.rpc.send("job.submit", **daemon.params("touch ran"))
    daemon.wait_exit()
    daemon.start(env=fault(daemon, "same-boot:1:fail"))
    assert verdict(daemon.wait(1)) == ("lost", None, 1)
    assert not (folder / "ran").exists()


@pytest.mark.build("faults")
def test_ids_do_not_return_after_a_power_loss_under_periodic(daemon, folder):
    daemon.start(one_worker(sync="periodic")).call("pool.pause", pool="default")
    daemon.submit(["true"])
    with frozen(daemon.pid):
        flushed = {path: path.read_bytes() for path in daemon.state.glob("poold.*")
                   if path.is_file()}
    undone = [daemon.submit(["true"]) for _ in range(5)]
    daemon.kill()
    for path, data in flushed.items():
        path.write_bytes(data)
    daemon.start(env=fault(daemon, "same-boot:1:fail"))
    assert daemon.rpc.error("job.get", id=undone[0]).reason == "not-found"
    assert daemon.submit(["true"]) > undone[-1]
