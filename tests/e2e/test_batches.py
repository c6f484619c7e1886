"""Batches, and submitting and changing many jobs at once."""

import resource

import pytest

from harness import wait_for


def start(daemon, **settings):
    daemon.start({"daemon": {"sync": "periodic"}, "pools": {"default": settings, "other": {}}})


def totals(daemon, name, *members):
    batch = daemon.call("batch.get", batch=name)
    return [batch[member] for member in members]


def test_a_bare_name_is_the_latest_generation(daemon):
    start(daemon)
    assert daemon.rpc.error("batch.get", batch="b").reason == "not-found"
    assert daemon.run("false", batch="b")["batch"] == "b:1"
    assert daemon.call("batch.open", name="b", append=True)["total"] == 1
    for _ in range(2):
        assert daemon.call("batch.open", name="b", client="c", seq=1)["name"] == "b:2"
    assert daemon.count(batch="b") == 0
    assert [daemon.run("true", batch=name)["batch"] for name in ("b", "b:1")] == ["b:2", "b:1"]
    assert [(each["name"], each["succeeded"], each["failed"])
            for each in daemon.call("batch.list")["batches"]] == [("b:1", 1, 1), ("b:2", 1, 0)]
    for name, reason in [("b:3", "not-found"), ("b:0", "invalid"), ("b:x", "invalid")]:
        assert daemon.rpc.error("job.submit", argv=["true"], batch=name).reason == reason


def test_pruning_changes_neither_the_totals_nor_the_outcome(daemon):
    start(daemon)
    daemon.run("true", batch="b")
    daemon.run("false", batch="b")
    before = daemon.call("batch.get", batch="b")
    assert daemon.call("job.prune", batch="b")["count"] == 2
    daemon.kill()
    daemon.start()
    assert daemon.call("batch.get", batch="b") == {**before, "pruned": 2}
    record = daemon.run("true", after=["@b"])
    assert (record["id"], record["state"]) == (3, "skipped")


def test_a_limit_holds_jobs_back_in_order_also_after_kill_9(daemon, gate):
    start(daemon, max_size=4)
    held = gate()
    daemon.call("batch.open", name="b", limit=2)
    daemon.submit_many([{}] * 6, argv=held.argv, batch="b")
    held.wait_started(2)
    daemon.kill()
    daemon.start()
    assert totals(daemon, "b", "running", "queued", "waiting") == [2, 0, 4]
    daemon.call("job.hold", ids=[3])
    held.release()
    held.wait_started(3)
    assert daemon.call("job.select", state=["waiting"])["ids"] == [[3, 3], [5, 6]]
    daemon.call("batch.open", name="b", append=True, limit=3)
    held.wait_started(4)
    daemon.call("job.release", batch="b")
    held.release(count=5)
    assert daemon.call("job.await", ids=[[1, 6]])["states"]["succeeded"] == 6


@pytest.mark.parametrize("limit", [{}, {"limit": 1}])
def test_a_halt_starts_none_of_thousands_and_a_retry_lifts_it(daemon, gate, limit):
    start(daemon, max_size=1)
    held = gate()
    daemon.call("batch.open", name="b", halt=2, **limit)
    last = daemon.submit_many([{}] * 5000, argv=held.argv, batch="b")[-1]
    daemon.call("job.set", ids=[last - 1], set={"priority": 1})
    daemon.call("job.set", ids=[last], set={"priority": 1})
    held.release(code=1, count=2)
    daemon.call("job.await", ids=[[1, last]])
    assert totals(daemon, "b", "halted", "failed", "cancelled") == [True, 2, 4998]
    assert len(held.pids()) == 2
    result = daemon.call("job.submit_many", jobs=[{"argv": ["true"], "batch": "b"}])
    assert (result["ids"], result["refusal"]["reason"]) == ([], "halted")
    daemon.call("job.retry", ids=[1])
    assert totals(daemon, "b", "halted") == [False]


def test_a_halted_batch_begins_no_automatic_retry(daemon, gate):
    start(daemon, max_size=2)
    held = gate()
    daemon.call("batch.open", name="b", halt=1)
    job = daemon.submit(held.argv, batch="b", retries=3, retry_delay="1h")
    daemon.run("false", batch="b")
    held.release(code=1)
    assert daemon.wait(job)["state"] == "failed"


def test_a_halt_that_is_set_late_takes_effect(daemon):
    start(daemon)
    daemon.run("false", batch="b")
    job = daemon.submit("true", batch="b", hold=True)
    assert daemon.call("batch.open", name="b", append=True, halt=1)["halted"]
    assert daemon.wait(job)["state"] == "cancelled"


@pytest.mark.parametrize("method, state", [("job.cancel", "cancelled"), ("job.hold", "waiting")])
def test_none_of_thousands_starts_while_they_are_cancelled_or_held(daemon, method, state):
    """The head of the queue is the last that the request reaches, and workers are free."""
    start(daemon, max_size=2)
    daemon.call("pool.pause", pool="default")
    daemon.submit_many([{"priority": n} for n in range(8000)], argv=["true"])
    other = daemon.connect()
    request = daemon.rpc.send(method, all=True)
    wait_for(lambda: other.call("job.get", id=1)["state"] == state)
    other.call("pool.resume", pool="default")
    assert daemon.rpc.result(request)["count"] == daemon.count(state=[state]) == 8000
    assert daemon.pool()["completed"] == 0


def test_hold_release_and_set(daemon, folder):
    start(daemon, max_size=1, queue_capacity=4)
    daemon.call("pool.pause", pool="default")
    daemon.submit_many([{}] * 4, command="echo $POOLD_JOB_ID >>$POOLD_POOL")
    assert daemon.call("job.hold", ids=[1])["count"] == 1
    daemon.call("job.set", ids=[3], set={"priority": 5})
    daemon.call("job.set", ids=[4], set={"pool": "other"})
    daemon.wait(4)
    assert daemon.call("job.set", ids=[4], set={"priority": 1})["count"] == 0
    daemon.kill()
    daemon.start()
    daemon.call("pool.resume", pool="default")
    daemon.wait(2)
    assert daemon.job(1)["held"]
    assert daemon.call("job.release", all=True)["count"] == 1
    daemon.wait(1)
    assert [(folder / name).read_text() for name in ("default", "other")] == ["3\n2\n1\n", "4\n"]


def test_changes_that_cannot_be_made_are_refused(daemon):
    start(daemon, queue="fifo")
    job, ended = daemon.submit("true", hold=True), daemon.run("true", pool="other")["id"]
    daemon.call("pool.shutdown", pool="other")
    for method, params, words in [
        ("job.set", {"ids": [job], "set": {"priority": 1}}, "priority queue"),
        ("job.set", {"ids": [job], "set": {"pool": "other"}}, "shut down"),
        ("job.retry", {"ids": [ended]}, "shut down"),
    ]:
        result = daemon.call(method, **params)
        assert (result["count"], result["refused"]) == (0, 1) and words in result["reason"]
    for changes, reason in [({}, "invalid"), ({"nmae": "x"}, "invalid"), (3, "invalid"),
                            ({"pool": "none"}, "not-found")]:
        assert daemon.rpc.error("job.set", all=True, set=changes).reason == reason
    for method in ("job.hold", "job.release", "job.retry", "job.prune"):
        assert daemon.rpc.error(method).reason == "invalid"


def test_bulk_jobs_lie_over_the_defaults_and_may_depend_on_each_other(daemon):
    start(daemon)
    jobs = [{"args": ["one"], "hold": True}, {"env": {"B": "own"}, "after": ["#0"], "name": "n"}]
    defaults = {"command": 'echo "$1 $A $B"', "env": {"A": "a", "B": "b"}, "name": "shared"}
    [first] = daemon.call("job.submit_many", jobs=jobs[:1], defaults=defaults)["ids"]
    params = {"jobs": jobs, "defaults": defaults, "client": "c", "seq": 1}
    result = daemon.call("job.submit_many", **params)
    daemon.kill()
    daemon.start()
    assert daemon.call("job.submit_many", **params) == result
    assert daemon.count() == 1 + len(result["ids"])
    second = (result["ids"][1:] or daemon.submit_many([{**jobs[1], "after": [2]}], **defaults))[0]
    assert (daemon.job(second)["after"], daemon.job(second)["name"]) == ([2], "n")
    daemon.call("job.release", name="shared")
    daemon.call("job.await", ids=[[first, second]])
    assert [daemon.output(job) for job in (first, second)] == [b"one a b\n", b" a own\n"]


@pytest.mark.parametrize("bad, check, reason", [
    ({"colour": 1}, False, "invalid"), (7, False, "invalid"), ({"command": "x"}, False, "invalid"),
    ({"after": ["#2"]}, False, "invalid"), ({"after_any": ["word"]}, False, "invalid"),
    ({"pool": "none"}, True, "not-found"), ({"after": ["#0", 9]}, True, "not-found"),
])
def test_one_bad_job_fails_a_whole_bulk_request(daemon, bad, check, reason):
    start(daemon)
    error = daemon.rpc.error("job.submit_many", jobs=[{}, {}, bad], defaults={"argv": ["true"]},
                             check=check)
    assert (error.reason, error.data["index"], daemon.count()) == (reason, 2, 0)


def test_a_check_submits_nothing_and_its_client_may_leave_midway(daemon):
    start(daemon)
    daemon.submit_many([{}] * 2000, argv=["true"], hold=True)
    checker = daemon.connect()
    checker.send("job.submit_many", jobs=[{"after": [f"{n + 1}-2000"]} for n in range(1000)],
                 defaults={"argv": ["true"]}, check=True)
    daemon.call("daemon.info")
    assert daemon.call("job.submit_many", jobs=[{"argv": ["true"]}], check=True)["ids"] == []
    checker.close()
    assert daemon.count() == 2000
    assert daemon.call("job.submit_many", jobs=[])["ids"] == []
    assert daemon.rpc.error("job.submit_many", jobs=[{}] * 1001).reason == "too-large"


@pytest.mark.parametrize("policy, taken, discarded, evicted, last", [
    ("abort", 3, 0, 0, "refusal"), ("discard", 5, 2, 0, None), ("discard-oldest", 5, 0, 2, None),
    ("caller-runs", 4, 0, 0, "run"),
])
def test_each_bulk_job_meets_the_policy(daemon, gate, policy, taken, discarded, evicted, last):
    start(daemon, max_size=1, queue_capacity=2, rejection=policy)
    job, results = {"argv": gate().argv}, []
    while (left := 5 - sum(len(each["ids"]) for each in results)) and not (
            results and last in results[-1]):
        results.append(daemon.call("job.submit_many", jobs=[job] * left, caller_can_run=True))
    assert 5 - left == taken
    assert [sum(each[key] for each in results) for key in ("discarded", "evicted")] == [
        discarded, evicted]
    if last == "run":
        daemon.call("job.report", id=4, exit_code=0)


def test_a_blocking_bulk_request_waits_only_when_it_can_take_none(daemon, gate):
    start(daemon, max_size=1, queue_capacity=0)
    held = gate()
    params = {"jobs": [{"argv": held.argv}] * 3, "block": True}
    assert daemon.call("job.submit_many", **params)["ids"] == [1]
    request = daemon.rpc.send("job.submit_many", **params)
    daemon.wait_pool(blocked=1)
    held.release()
    assert daemon.rpc.result(request) == {"ids": [2], "discarded": 0, "evicted": 0}


def test_10000_jobs_are_queued_under_256_descriptors(daemon):
    daemon.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    daemon.call("pool.pause", pool="default")
    for _ in range(5):
        daemon.rpc.pipeline("job.submit", [{"argv": ["true"]}] * 500)
    daemon.submit_many([{}] * 7500, argv=["true"])
    assert daemon.pool()["queued"] == 10000
