"""after and after_any, the skips that follow a failure, and the retries that undo them."""

import pytest

from harness import ms, wait_for

ONE_WORKER = {"pools": {"default": {"max_size": 1}, "other": {"max_size": 1}}}
FIXABLE = "echo try $POOLD_ATTEMPT; test -e fixed"


def states(daemon, *jobs):
    return [daemon.job(job)["state"] for job in jobs]


def chain(daemon, root, length):
    return daemon.submit_many([{"after": [root + n]} for n in range(length)], argv=["true"])


def test_after_needs_success_and_after_any_only_an_end(daemon, gate):
    daemon.start(ONE_WORKER)
    held = gate()
    first, second = daemon.submit(held.argv), daemon.submit(held.argv)
    strict = daemon.submit("true", after=[first, second], pool="other")
    lenient = daemon.submit("true", after_any=[f"{first}-{second}"], pool="other")
    both = daemon.submit("true", after=[first], after_any=[first], pool="other")
    assert daemon.job(lenient)["after_any"] == [first, second]
    assert daemon.pool("other")["waiting"] == 3
    held.release(code=1)
    record = daemon.wait(strict)
    assert (record["state"], record["attempt"]) == ("skipped", 0)
    assert f"job {first}" in record["reason"]
    assert (daemon.wait(both)["state"], daemon.job(lenient)["state"]) == ("skipped", "waiting")
    held.release(code=1)
    assert daemon.wait(lenient)["state"] == "succeeded"


def test_dependencies_that_have_ended_count_at_once(daemon):
    daemon.start()
    good, bad = daemon.run("true")["id"], daemon.run("false")["id"]
    assert daemon.run("true", after=[good], after_any=[bad])["state"] == "succeeded"
    assert states(daemon, daemon.submit("true", after=[good, bad], hold=True)) == ["skipped"]


@pytest.mark.parametrize("after, reason", [
    ([2], "not-found"), ([0], "not-found"), (["1-3"], "not-found"), (["@none"], "not-found"),
    (["3-1"], "invalid"), (["build"], "invalid"), (["#0"], "invalid"), (["@"], "invalid"),
    (["1-100001"], "too-large"), (["1-999999999999999999"], "too-large"),
])
def test_a_bad_dependency_is_refused_and_leaves_no_job(daemon, after, reason):
    daemon.start()
    daemon.run("true")
    error = daemon.rpc.error("job.submit", argv=["true"], after=after)
    assert (error.reason, error.message[:6]) == (reason, "after:")
    assert daemon.count() == 1


def test_a_batch_stands_for_the_jobs_that_were_in_it(daemon, gate):
    daemon.start()
    daemon.call("batch.open", name="b")
    assert daemon.run("true", after=["@b"])["state"] == "succeeded"
    member = daemon.submit("true", batch="b", hold=True)
    early = daemon.submit("true", after=["@b"])
    daemon.run("false", batch="b")
    late, lenient = daemon.submit("true", after=["@b"]), daemon.submit("true", after_any=["@b"])
    assert states(daemon, early, late, lenient) == ["waiting", "skipped", "waiting"]
    assert daemon.job(early)["after"] == ["@b:1"]
    daemon.call("batch.open", name="b")
    daemon.submit("true", batch="b", hold=True)
    daemon.call("job.release", ids=[member])
    assert [daemon.wait(job)["state"] for job in (early, lenient)] == ["succeeded"] * 2


def test_a_retry_keeps_the_first_log_and_runs_the_skipped_dependants(daemon, folder):
    daemon.start()
    root = daemon.submit(FIXABLE, batch="b")
    child = daemon.submit("true", after=["@b"])
    grandchild = daemon.submit("true", after=[child])
    assert daemon.wait(grandchild)["state"] == "skipped"
    refusal = daemon.call("job.retry", ids=[child])
    assert (refusal["count"], refusal["refused"]) == (0, 1) and "depends" in refusal["reason"]
    (folder / "fixed").touch()
    assert daemon.call("job.retry", batch="b", state=["unsuccessful"])["count"] == 1
    assert daemon.wait(grandchild)["state"] == "succeeded"
    assert [each["state"] for each in daemon.job(root)["attempts"]] == ["failed", "succeeded"]
    for attempt in (1, 2):
        assert daemon.call("job.output", id=root, attempt=attempt)["stdout"] == f"try {attempt}\n"


def test_a_queued_job_waits_again_when_its_dependency_is_run_again(daemon, gate):
    daemon.start(ONE_WORKER)
    held = gate()
    held.release()
    parent = daemon.run(held.argv)["id"]
    daemon.call("pool.pause", pool="other")
    child = daemon.submit("true", after=[parent], pool="other")
    assert states(daemon, child) == ["queued"]
    daemon.call("job.retry", ids=[parent])
    assert daemon.call("pool.resume", pool="other")["waiting"] == 1
    held.release(code=1)
    assert daemon.wait(child)["state"] == "skipped"


def test_each_job_of_a_range_counts_and_a_gap_is_named(daemon):
    daemon.start()
    for command in ("true", "true", "false", "true"):
        daemon.run([command])
    assert daemon.run(["true"], after=["1-2", 4], after_any=["1-4"])["state"] == "succeeded"
    assert daemon.run(["true"], after=["2-4"])["state"] == "skipped"
    daemon.call("job.prune", ids=[2])
    for refs, missing in [("1-4", 2), ("2-4", 2), ("3-9", 7), ("0-1", 0)]:
        error = daemon.rpc.error("job.submit", argv=["true"], after=[refs])
        assert error.message == f"after: there is no job {missing}"


def test_a_job_may_depend_on_2000(daemon):
    daemon.start({"daemon": {"sync": "periodic"}})
    ids = daemon.submit_many([{}] * 2000, argv=["true"], hold=True)
    child = daemon.submit("true", after_any=ids)
    daemon.call("job.cancel", ids=[[1, 1999]])
    wait_for(lambda: daemon.call("job.why", id=child)["waits_for"] == [2000])
    daemon.call("job.release", ids=[2000])
    assert daemon.wait(child)["state"] == "succeeded"


def test_a_long_cascade_and_its_revival_survive_kill_9(daemon):
    daemon.start()
    root = daemon.submit("true", hold=True)
    last = chain(daemon, root, 5000)[-1]
    daemon.call("job.cancel", ids=[root])
    daemon.kill()
    daemon.start()
    assert daemon.wait(last)["state"] == "skipped"
    assert daemon.count(state=["skipped"]) == 5000
    daemon.call("pool.pause", pool="default")
    daemon.rpc.send("job.retry", ids=[root])
    watcher = daemon.connect()
    wait_for(lambda: watcher.call("job.get", id=root + 1)["state"] == "waiting")
    daemon.kill()
    daemon.start()
    daemon.wait_pool(waiting=5000, queued=1)


def test_pruning_right_after_a_large_cancel_leaves_no_job_waiting_for_what_is_gone(daemon):
    daemon.start()
    last = daemon.submit_many([{}] * 5000, argv=["true"], hold=True)[-1]
    child = daemon.submit("true", after_any=[f"1-{last}"])
    requests = [daemon.rpc.send("job.cancel", ids=[child]),
                daemon.rpc.send("job.cancel", ids=[[1, last]]),
                daemon.rpc.send("job.prune", ids=[[1, last]])]
    assert [daemon.rpc.result(request)["count"] for request in requests] == [1, last, last]
    daemon.call("job.retry", ids=[child])
    assert daemon.wait(child)["state"] == "succeeded"


def test_no_retry_is_advised_of_a_dependency_that_is_pruned(daemon):
    daemon.start()
    kept, pruned = daemon.submit("false"), daemon.submit("false")
    child = daemon.submit("true", after=[kept, pruned])
    for job in kept, pruned, child:
        daemon.wait(job)

    def advice():
        return (daemon.call("job.retry", ids=[child])["reason"],
                daemon.call("job.why", id=child)["advice"])

    assert all("retry" in text for text in advice())
    assert daemon.call("job.prune", ids=[pruned])["count"] == 1
    for text in advice():
        assert f"job {pruned}" in text and "anew" in text and "retry" not in text


def test_a_graph_resumes_after_kill_9_and_runs_each_job_once(daemon, gate, folder):
    daemon.start()
    held = gate()
    top = daemon.submit("echo top >>ran")
    left = daemon.submit(f"echo left >>ran; {held.command}", after=[top])
    right = daemon.submit("echo right >>ran", after=[left], batch="b")
    bottom = daemon.submit("echo bottom >>ran", after=[top, "@b"])
    held.wait_started()
    daemon.kill()
    held.release()
    daemon.start()
    assert daemon.wait(bottom)["state"] == daemon.job(right)["state"] == "succeeded"
    assert (folder / "ran").read_text().split() == ["top", "left", "right", "bottom"]


def test_retries_back_off_and_dependants_wait_for_the_last(daemon):
    daemon.start()
    job = daemon.submit("echo try $POOLD_ATTEMPT; exit $((4 - POOLD_ATTEMPT))",
                        retries=5, retry_delay="50ms")
    assert daemon.run("true", after=[job])["state"] == "succeeded"
    attempts = daemon.job(job)["attempts"]
    assert [each["exit_code"] for each in attempts] == [3, 2, 1, 0]
    for number, (before, after) in enumerate(zip(attempts, attempts[1:])):
        assert ms(after["started_at"]) - ms(before["finished_at"]) >= 50 * 2 ** number
        assert daemon.call("job.output", id=job, attempt=number + 1)["stdout"] == (
            f"try {number + 1}\n")


def test_retries_survive_kill_9_and_a_retry_by_hand_renews_them(daemon, gate):
    daemon.start()
    held = gate()
    patient = daemon.submit("false", retries=1, retry_delay="1h")
    job = daemon.submit(held.argv, retries=2, retry_delay="1ms")
    held.release(code=1)
    held.wait_started(2)
    due = wait_for(lambda: daemon.job(patient)["due_at"])
    daemon.kill()
    held.release(code=1, count=5)
    daemon.start()
    assert (daemon.wait(job)["attempt"], len(held.pids())) == (3, 3)
    assert daemon.job(patient)["due_at"] == due
    daemon.call("job.retry", ids=[job])
    assert (daemon.wait(job)["attempt"], states(daemon, job)) == (6, ["failed"])


@pytest.mark.parametrize("cause", ["dependency", "release"])
@pytest.mark.parametrize("count", [2, 1000])
def test_jobs_that_are_freed_together_start_by_priority(daemon, gate, cause, count):
    """The larger count takes several turns of the loop to free."""
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "priority"}, "other": {}}})
    parent, urgent = gate(), gate()
    root = daemon.submit(parent.argv, pool="other")
    wait = {"after": [root]} if cause == "dependency" else {"hold": True}
    daemon.submit_many([{}] * (count - 1), argv=["true"], **wait)
    last = daemon.submit(urgent.argv, priority=9, **wait)
    parent.release()
    daemon.call("job.release", all=True)
    wait_for(lambda: daemon.job(last)["state"] == "running")
    assert daemon.pool("default")["completed"] == 0
