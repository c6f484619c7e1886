"""job.why names the real cause, and what would change it."""

import resource

from harness import wait_for


def expect(daemon, job, cause, reason, advice=None):
    why = daemon.call("job.why", id=job)
    assert why["cause"] == cause and reason in why["reason"], why
    assert advice in why["advice"] if advice else why["advice"] is None, why
    return why


def test_three_of_five_wait_although_max_size_is_ten(daemon, gate):
    daemon.start({"pools": {"default": {"core_size": 2, "max_size": 10, "queue_capacity": 20}}})
    held = gate()
    daemon.submit_many([{}] * 5, argv=held.argv)
    expect(daemon, 1, "running", "running since")
    for position, job in enumerate([3, 4, 5], 1):
        why = expect(daemon, job, "queue", "the queue was not full (now 3 of 20)", "--growth eager")
        assert why["position"] == position
    daemon.call("pool.update", pool="default", growth="eager")
    held.wait_started(5)


def test_the_causes_of_a_queued_job(daemon, gate):
    daemon.start({"pools": {"p": {"max_size": 1}}})
    held = gate()
    job = daemon.submit_many([{}] * 3, argv=held.argv, pool="p")[-1]
    expect(daemon, job, "queue", "max_size of 1", "--priority")
    daemon.call("pool.pause", pool="p")
    expect(daemon, job, "paused", "number 2 of 2", "pool resume p")
    daemon.call("pool.resume", pool="p")
    daemon.reload({})
    expect(daemon, job, "pool-missing", "left the config", "reload")
    daemon.reload({"pools": {"p": {"max_size": 1}}})
    daemon.call("daemon.stop")
    expect(daemon, job, "stopping", "the daemon is stopping")
    held.release()
    assert daemon.wait_exit() == 0


def test_a_pool_that_cannot_start_a_worker(daemon):
    daemon.start()
    with daemon.limited(resource.RLIMIT_NOFILE, 3):
        job = daemon.submit("true")
        expect(daemon, job, "no-worker", "cannot start a worker", "tried again")
    assert daemon.wait(job)["state"] == "succeeded"


def test_the_causes_of_a_waiting_job(daemon, gate):
    daemon.start()
    held = daemon.submit_many([{}] * 7, argv=["true"], hold=True, batch="h")
    expect(daemon, 1, "held", "held", "poolctl release 1")
    why = expect(daemon, daemon.submit("true", after=held), "dependency",
                 "job 5 (waiting) and 2 more", "dependencies")
    assert why["waits_for"] == held[:5]
    why = expect(daemon, daemon.submit("true", after=["@h"], hold=True), "held",
                 "it is held; it waits for batch h:1", "release")
    assert why["waits_for"] == ["@h:1"]
    again = daemon.submit("false", retries=1, retry_delay="1h")
    expect(daemon, again, "time", f"is due at {wait_for(lambda: daemon.job(again)['due_at'])}",
           f"poolctl start {again}")
    daemon.call("batch.open", name="b", limit=1)
    second = daemon.submit_many([{}] * 2, argv=gate().argv, batch="b")[1]
    expect(daemon, second, "batch-limit", "b:1 may have only 1", "earlier jobs")


def test_the_causes_of_a_job_that_has_ended(daemon):
    daemon.start()
    expect(daemon, daemon.run("true")["id"], "ended", "succeeded")
    failed = daemon.run("false")["id"]
    expect(daemon, failed, "ended", "failed", f"poolctl retry {failed}")
    why = expect(daemon, daemon.run("true", after=[1, failed])["id"], "ended",
                 f"the success of job {failed} (failed)", "retry")
    assert why["waits_for"] == [failed]
    assert daemon.rpc.error("job.why", id=99).reason == "not-found"
