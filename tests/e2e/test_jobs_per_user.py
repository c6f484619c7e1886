"""max_jobs_per_user also binds the jobs that the daemon makes or revives by itself."""

from harness import wait_for


def limit(jobs):
    return {"daemon": {"max_jobs_per_user": jobs}}


def schedule(daemon, name="s"):
    return daemon.call("schedule.get", name=name)


def let_due_runs_start(daemon):
    """A schedule that is due is looked at within a few turns, and each call takes one."""
    for _ in range(5):
        daemon.call("daemon.info")


def test_a_schedule_is_suspended_until_there_is_room(daemon):
    held = daemon.start(limit(1)).submit(["true"], hold=True)
    daemon.call("schedule.add", name="s", every="1h", argv=["true"])
    let_due_runs_start(daemon)
    seen = schedule(daemon)
    assert (seen["state"], seen["runs"]) == ("suspended", 0)
    assert "max_jobs_per_user" in seen["reason"]
    refusal = daemon.rpc.error("schedule.run", name="s")
    assert refusal.reason == "rejected" and "max_jobs_per_user" in refusal.message
    daemon.call("job.cancel", ids=[held])
    wait_for(lambda: schedule(daemon)["last_state"] == "succeeded", "the run")


def test_a_higher_limit_makes_room(daemon):
    daemon.start(limit(1)).submit(["true"], hold=True)
    daemon.call("schedule.add", name="s", every="1h", argv=["true"])
    let_due_runs_start(daemon)
    daemon.reload(limit(2))
    wait_for(lambda: schedule(daemon)["last_state"] == "succeeded", "the run")


def test_a_schedules_own_run_does_not_suspend_it(daemon, gate):
    held = gate()
    daemon.start(limit(1)).call("schedule.add", name="s", every="1h", argv=held.argv)
    held.wait_started()
    assert schedule(daemon)["state"] == "active"


def test_schedules_take_turns_at_the_limit(daemon):
    daemon.start(limit(1))
    for name in "abc":
        daemon.call("schedule.add", name=name, every="1ms", argv=["true"])
    wait_for(lambda: all(schedule(daemon, name)["runs"] >= 3 for name in "abc"), "three runs each")
    runs = daemon.call("job.list")["jobs"]
    assert all(a["finished_at"] <= b["submitted_at"] for a, b in zip(runs, runs[1:]))


def test_a_retry_revives_only_as_many_as_fit(daemon, gate):
    held = gate()
    parent = daemon.start().submit(held.argv)
    children = [daemon.submit(["true"], after=[str(parent)], hold=True) for _ in range(4)]
    held.release(code=1)
    daemon.wait(children[-1])
    daemon.reload(limit(2))
    daemon.call("job.retry", ids=[parent])
    assert daemon.count(state=["unfinished"]) == 2
    left = daemon.job(children[-1])
    assert left["state"] == "skipped" and "max_jobs_per_user" in left["reason"]
    why = daemon.call("job.why", id=left["id"])
    assert "max_jobs_per_user" in why["reason"] and f"retry {left['id']}" in why["advice"]

    held.release()
    daemon.wait_state(children[1], "waiting")
    assert daemon.count(state=["unfinished"]) == 2
    assert "max_jobs_per_user" in daemon.call("job.retry", ids=children[2:])["reason"]
    daemon.reload(limit(4))
    assert daemon.call("job.retry", ids=children[2:])["count"] == 2
