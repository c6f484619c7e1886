"""Short jobs start ahead of their commit, and workers take them without asking."""

import resource
import signal

import pytest

from harness import wait_for
from harness.board import JOB, offered, queue_behind, runs, wide_window
from harness.crashing import contents, fault, kill, verdict, wait_gone, wait_killed, worker_of
from harness.processes import descendants, frozen, wait_asleep
from harness.tracing import NO_LEAK_CHECK, slow_flushes

pytestmark = pytest.mark.build("faults")

SUCCEEDED = ("succeeded", 0, 1)


def check_each_ran_once(daemon, jobs):
    assert [verdict(daemon.wait(job)) for job in jobs] == [SUCCEEDED] * len(jobs)
    assert sorted(runs(daemon)) == jobs
    for job in jobs:
        assert daemon.output(job) == b"%d %d\n" % (job, daemon.job(job)["worker"])


def run_without_daemon(daemon, held, expected):
    """The worker does all that it may while the daemon stands still."""
    worker = worker_of(held.pids()[0])
    with frozen(daemon.pid):
        held.release()
        wait_for(lambda: len(runs(daemon)) >= expected and not worker.children())
        wait_asleep(worker.pid)
        return runs(daemon)


def test_a_worker_runs_the_window_in_order_and_no_more(daemon, gate):
    held = gate()
    jobs = queue_behind(daemon, [held], count=200)
    assert run_without_daemon(daemon, held, 64) == jobs[:64]
    check_each_ran_once(daemon, jobs)
    records = [daemon.job(job) for job in [1, *jobs]]
    assert all(before["finished_at"] <= after["started_at"] <= after["finished_at"]
               for before, after in zip(records, records[1:]))
    assert (runs(daemon), daemon.pool()["completed"]) == (jobs, 201)


def test_no_job_waits_behind_a_slow_one(daemon, gate):
    slow, quick = gate(), gate()
    jobs = queue_behind(daemon, [slow, quick], count=100)
    quick.release()
    check_each_ran_once(daemon, jobs)
    assert daemon.job(1)["state"] == "running"


CHANGES = {
    "cancel": ("job.cancel", {"ids": [2]}),
    "hold": ("job.hold", {"ids": [2]}),
    "move": ("job.set", {"ids": [2], "set": {"pool": "other"}}),
    "priority": ("job.set", {"ids": [2], "set": {"priority": -1}}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_job_acts_once_it_is_acknowledged(daemon, gate, change):
    held = gate()
    jobs = queue_behind(daemon, [held], pool={"queue": "priority"})
    daemon.call("pool.pause", pool="other")
    daemon.call(CHANGES[change][0], **CHANGES[change][1])
    wait_for(lambda: offered(daemon))
    assert run_without_daemon(daemon, held, 39)[:39] == jobs[1:]


@pytest.mark.parametrize("method, params", [("pool.pause", {"pool": "default"}),
                                            ("daemon.stop", {})])
def test_nothing_starts_after_a_pause_or_a_stop_is_acknowledged(daemon, gate, method, params):
    held = gate()
    queue_behind(daemon, [held])
    daemon.call(method, **params)
    assert run_without_daemon(daemon, held, 0) == []
    if method == "daemon.stop":
        assert daemon.wait_exit() == 0
        assert list(daemon.state.glob("workers/*")) == []


def test_a_worker_too_many_takes_no_job(daemon, gate):
    first, second = gate(), gate()
    queue_behind(daemon, [first, second])
    daemon.call("pool.update", pool="default", max_size=1, core_size=1)
    assert run_without_daemon(daemon, first, 0) == []
    assert daemon.wait_pool(workers=1)["queued"] == 40


@pytest.mark.parametrize("after", [{}, {"after": [1]}])
def test_a_new_job_of_higher_priority_goes_first(daemon, gate, after):
    held = gate()
    jobs = queue_behind(daemon, [held], pool={"queue": "priority"})
    urgent = daemon.submit(JOB, priority=1, **after)
    run_without_daemon(daemon, held, 0)
    daemon.call("job.await", ids=jobs)
    assert runs(daemon) == [urgent, *jobs]


def test_new_settings_hold_for_jobs_that_were_on_offer(daemon, gate, folder):
    held = gate()
    jobs = queue_behind(daemon, [held])
    daemon.reload({"pools": {"default": {"max_size": 1, "hooks": {"before": "echo >>hooks"}}}})
    wait_for(lambda: offered(daemon))
    assert run_without_daemon(daemon, held, 40) == jobs
    assert (folder / "hooks").read_text() == "\n" * 40


def test_a_halt_is_exact_though_the_daemon_has_yet_to_hear_of_the_failure(daemon, gate):
    failing, other = gate(), gate()
    jobs = queue_behind(daemon, [failing, other], batch="b")
    daemon.call("batch.open", name="b", append=True, halt=1)
    workers = [worker_of(held.pids()[0]) for held in (failing, other)]
    with frozen(daemon.pid):
        for held, code, worker in zip((failing, other), (3, 0), workers):
            held.release(code=code)
            wait_gone(*held.pids())
            wait_asleep(worker.pid)
    assert daemon.call("job.await", ids=jobs)["states"] == {"cancelled": 40}
    assert runs(daemon) == []


def test_offers_go_on_after_a_failure(daemon, gate):
    failing, other = gate(), gate()
    jobs = queue_behind(daemon, [failing, other], pool={"queue": "priority"})
    daemon.submit(failing.argv, priority=1)
    failing.release(code=3)
    failing.wait_started(2)
    wait_for(lambda: offered(daemon) == jobs)
    assert run_without_daemon(daemon, other, 40) == jobs


def test_a_cancel_that_waits_for_its_flush_spares_the_next_job(daemon, gate, folder):
    held, later = gate(), gate()
    daemon.argv = [*slow_flushes(folder / "trace", "", 200000), *daemon.argv]
    daemon.env["ASAN_OPTIONS"] += NO_LEAK_CHECK
    queue_behind(daemon, [held], pool={"queue": "priority"})
    second, reader = daemon.submit(later.argv, priority=1), daemon.connect()
    wait_for(lambda: offered(daemon)[:1] == [second])
    request = daemon.rpc.send("job.cancel", ids=[1])
    wait_for(lambda: reader.call("job.get", id=1)["reason"])
    held.release()
    later.wait_started()
    assert reader.call("job.get", id=second)["state"] == "running"
    daemon.rpc.result(request)
    later.release(code=3)
    assert verdict(daemon.wait(second)) == ("failed", 3, 1)
    daemon.close()
    wait_for(lambda: not descendants(), "the tracer to end")


@pytest.mark.parametrize("with_worker", [False, True])
def test_results_that_only_a_worker_holds_outlast_a_crash(daemon, gate, with_worker):
    held = gate()
    jobs = queue_behind(daemon, [held], count=100)
    worker = worker_of(held.pids()[0])
    daemon.send_signal(signal.SIGSTOP)
    held.release()
    wait_for(lambda: len(runs(daemon)) == 64 and not worker.children())
    wait_asleep(worker.pid)
    if with_worker:
        kill(worker)
    daemon.kill()
    check_each_ran_once(daemon.start(), jobs)
    assert (verdict(daemon.job(1)), daemon.pool()["completed"]) == (SUCCEEDED, 101)
    wait_for(lambda: len(list(daemon.state.glob("workers/*.board"))) <= 1)


@pytest.mark.parametrize("ending", ["release", "cancel"])
def test_a_job_that_a_worker_took_is_adopted(daemon, gate, ending):
    held, later = gate(), gate()
    jobs = queue_behind(daemon, [held])
    taken = daemon.submit(later.argv)
    wait_for(lambda: taken in offered(daemon))
    daemon.send_signal(signal.SIGSTOP)
    held.release()
    shell = later.wait_started()
    daemon.kill()
    check_each_ran_once(daemon.start(), jobs)
    assert [each["job"] for each in daemon.pool()["worker_list"]] == [taken]
    if ending == "cancel":
        daemon.call("job.cancel", ids=[taken])
    else:
        later.release(code=3)
    assert daemon.wait(taken)["state"] == ("cancelled" if ending == "cancel" else "failed")
    assert later.pids() == [shell]


# The third job of the window passes the point, and is lost only if its worker had begun it.
@pytest.mark.parametrize("action", ["kill", "kill-daemon", "kill-both"])
@pytest.mark.parametrize("point", ["worker-claiming:3", "worker-claimed:3", "worker-started:4",
                                   "worker-ended:4"])
def test_a_death_at_a_step_of_a_claim(daemon, gate, point, action):
    held = gate()
    jobs = queue_behind(daemon, [held], faults=f"{point}:{action}", count=20)
    held.release()
    if action != "kill":
        wait_killed(daemon)
        daemon.start()
    states = daemon.call("job.await", ids=jobs)["states"]
    lost = [job for job in jobs if daemon.job(job)["state"] == "lost"]
    assert (jobs[2] in lost) == (point.startswith("worker-started") and action != "kill-daemon")
    assert sum(states.values()) - states["succeeded"] == len(lost)
    assert len(lost) <= daemon.log_text().count("is gone") + (action == "kill-both")
    check_each_ran_once(daemon, [job for job in jobs if job not in lost])


@pytest.mark.parametrize("action", ["kill", "kill-both"])
@pytest.mark.parametrize("point", ["claimed-for-worker:3", "backend-run:4", "heard-end:4"])
@pytest.mark.parametrize("limit", [{}, {"limit": 1}])
def test_a_death_as_the_daemon_starts_a_job_ahead(daemon, point, action, limit):
    daemon.start({"pools": {"default": {"max_size": 1}}},
                 env=wide_window(daemon, f"{point}:{action}"))
    daemon.call("pool.pause", pool="default")
    daemon.call("batch.open", name="b", **limit)
    jobs = daemon.submit_many([{"command": JOB}] * 10, batch="b")
    daemon.rpc.send("pool.resume", pool="default")
    wait_killed(daemon)
    check_each_ran_once(daemon.start(), jobs)
    assert runs(daemon) == jobs


def test_a_failing_commit_loses_no_result(daemon, gate):
    held = gate()
    jobs = queue_behind(daemon, [held], count=100)
    with daemon.limited(resource.RLIMIT_FSIZE, 4096):
        run_without_daemon(daemon, held, 64)
        wait_for(lambda: "cannot use the database" in daemon.log_text())
    wait_for(lambda: "can be written again" in daemon.log_text())
    check_each_ran_once(daemon, jobs)


@pytest.mark.parametrize("requeue", [False, True])
def test_after_a_reboot_the_window_is_lost_and_says_why(daemon, gate, requeue):
    held = gate()
    jobs = queue_behind(daemon, [held], count=70, requeue=requeue)
    worker = worker_of(held.pids()[0])
    daemon.kill()
    kill(worker, *worker.children())
    held.release()
    daemon.start(env=fault(daemon, "same-boot:1:fail")).call("job.await", ids=jobs)
    assert runs(daemon) == (jobs if requeue else jobs[64:])
    for job in jobs[:64]:
        first = daemon.job(job)["attempts"][0]
        assert first["state"] == "lost" and "may never have started" in first["reason"]


def test_a_window_has_no_job_of_another_pool(daemon):
    daemon.start({"pools": {"default": {}, "paused": {}}}, env=wide_window(daemon))
    daemon.call("pool.pause", pool="paused")
    daemon.call("batch.open", name="b", limit=1)
    daemon.run(["true"], batch="b")
    daemon.submit_many([{"command": JOB}] * 10, batch="b", pool="paused")
    daemon.kill()
    assert daemon.start(env=fault(daemon, "same-boot:1:fail")).count(state=["lost"]) == 0


def test_an_orderly_exit_leaves_no_window(daemon, gate):
    held = gate()
    jobs = queue_behind(daemon, [held])
    daemon.stop(signal.SIGUSR2)
    held.release()
    check_each_ran_once(daemon.start(env=fault(daemon, "same-boot:1:fail")), jobs)


def test_long_jobs_have_no_window(daemon, gate):
    held = gate()
    daemon.start({"pools": {"default": {"max_size": 1}}})
    jobs = daemon.submit_many([{"argv": ["true"]}] * 100 + [{"argv": held.argv}]
                              + [{"command": JOB}] * 40)[101:]
    worker = worker_of(held.wait_started())
    wait_asleep(daemon.pid, seconds=0.6)
    daemon.kill()
    kill(worker, *worker.children())
    check_each_ran_once(daemon.start(env=fault(daemon, "same-boot:1:fail")), jobs)


def test_environments_do_not_stay_on_the_board(daemon, gate):
    def holders():
        return [name for name, data in contents(daemon.state / "workers").items()
                if b"hunter2" in data]

    held = gate()
    jobs = queue_behind(daemon, [held], env={"TOKEN": "hunter2"})
    assert holders()
    held.release()
    daemon.call("job.await", ids=jobs)
    wait_for(lambda: not holders())


def test_a_job_too_large_for_the_board_keeps_its_place(daemon, gate):
    held = gate()
    jobs = queue_behind(daemon, [held])
    jobs += [daemon.submit(JOB, stdin="x" * 100000), daemon.submit(JOB)]
    held.release()
    check_each_ran_once(daemon, jobs)
    assert runs(daemon) == jobs
