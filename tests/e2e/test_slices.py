"""Jobs with so many dependencies or arguments that the work on them takes several turns."""

import contextlib
import sqlite3

import pytest

from harness import wait_for
from harness.crashing import fault, wait_killed

MANY = 20000
ALL = [f"1-{MANY}"]
CONFIG = {"daemon": {"sync": "periodic"},
          "pools": {"default": {}, "full": {"max_size": 1, "queue_capacity": 0}}}


def start(daemon, faults=None):
    """With MANY held jobs."""
    daemon.start(CONFIG, env=faults and fault(daemon, faults))
    daemon.submit_many([{}] * MANY, argv=["true"], hold=True)


def cancel_parents(daemon):
    assert daemon.call("job.cancel", ids=[[1, MANY]])["count"] == MANY


def rows(daemon, *tables):
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        return [database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]


@pytest.mark.parametrize("after", [ALL, list(range(MANY, 0, -2))], ids=["range", "scattered"])
def test_a_job_has_all_its_dependencies_as_soon_as_it_is_submitted(daemon, after):
    start(daemon)
    child = daemon.submit("true", after=after)
    requests = [daemon.rpc.send("job.get", id=child), daemon.rpc.send("job.cancel", ids=[MANY])]
    parents = list(range(1, MANY + 1)) if after == ALL else after[::-1]
    assert daemon.rpc.result(requests[0])["after"] == parents
    assert f"job {MANY}," in daemon.wait(child)["reason"]


def test_a_job_that_is_skipped_at_once_names_its_last_parent(daemon):
    start(daemon)
    daemon.call("job.cancel", ids=[MANY])
    record = daemon.job(daemon.submit("true", after=ALL))
    assert record["state"] == "skipped" and f"job {MANY}," in record["reason"]


def test_errors_come_in_the_same_order_as_with_few_dependencies(daemon):
    start(daemon)
    job = {"argv": ["true"], "after": ALL + [MANY + 5]}
    missing = f"after: there is no job {MANY + 5}"
    assert "nowhere" in daemon.rpc.error("job.submit", **job, pool="nowhere").message
    assert daemon.rpc.error("job.submit", **job).message == missing
    assert daemon.call("job.submit_many", jobs=[job])["refusal"]["message"] == missing
    keyed = daemon.submit(["true"], key="k")
    assert daemon.call("job.submit", **job, key="k")["id"] == keyed
    jobs = [{"after": [f"1-{MANY + 15}"], "key": "k"}, {"after": [f"2-{MANY + 15}"]}]
    error = daemon.rpc.error("job.submit_many", jobs=jobs, defaults={"argv": ["true"]}, check=True)
    assert (error.reason, error.data["index"]) == ("not-found", 1)


def test_a_job_whose_dependencies_are_all_met_faces_its_pools_policy(daemon, gate):
    start(daemon)
    cancel_parents(daemon)
    held = gate()
    daemon.submit(held.argv, pool="full")
    job = daemon.params(["true"], after_any=ALL, pool="full")
    assert daemon.rpc.error("job.submit", **job).reason == "rejected"
    blocked = daemon.rpc.send("job.submit", **job, block=True)
    assert not daemon.rpc.answered(blocked)
    daemon.call("pool.pause", pool="default")
    daemon.call("job.retry", ids=[MANY])
    held.release()
    child = daemon.rpc.result(blocked)["id"]
    assert daemon.call("job.why", id=child)["waits_for"] == [MANY]


def test_requests_keep_their_order_and_are_carried_out_though_the_client_leaves(daemon):
    start(daemon)
    client = daemon.connect()
    client.send_together("job.submit", [daemon.params("true", after=ALL, name="first"),
                                        daemon.params("true", name="second")])
    client.close()
    wait_for(lambda: daemon.count() == MANY + 2)
    assert [daemon.job(MANY + n)["name"] for n in (1, 2)] == ["first", "second"]


def test_a_bulk_submit_takes_only_a_few_heavy_jobs(daemon):
    start(daemon)

    def taken(jobs, **defaults):
        return len(daemon.call("job.submit_many", jobs=jobs,
                               defaults={"argv": ["true"], "hold": True, **defaults})["ids"])

    assert taken([{}, {"after": ALL}]) == taken([{}, {}], after=ALL) == 1
    assert 1 <= taken([{}] * 10, argv=["true"] + ["x" * 100000] * 10) <= 4


def test_a_retry_counts_each_job_once_whether_it_is_reached_or_revived(daemon):
    start(daemon)
    daemon.call("pool.pause", pool="default")
    daemon.submit("true", after=ALL)
    daemon.submit_many([{}] * 2000, argv=["true"], after=[1])
    cancel_parents(daemon)
    wait_for(lambda: daemon.count(state=["skipped"]) == 2001)
    result = daemon.call("job.retry", all=True)
    assert (result["count"], result["refused"]) == (MANY + 2001, 0)
    assert daemon.count(state=["waiting"]) == 2001


def test_a_retry_right_after_its_parents_cancel_finds_them_ended(daemon):
    start(daemon)
    child = daemon.submit("true", after_any=ALL)
    daemon.call("job.cancel", ids=[child])
    requests = [daemon.rpc.send("job.cancel", ids=[[1, MANY]]),
                daemon.rpc.send("job.retry", ids=[child])]
    assert [daemon.rpc.result(request)["count"] for request in requests] == [MANY, 1]
    assert daemon.wait(child)["state"] == "succeeded"


@pytest.mark.build("faults")
def test_kill_9_while_edges_are_linked(daemon):
    start(daemon, "edges-linked:20:kill")
    with contextlib.suppress(ConnectionError):
        daemon.submit("true", after_any=ALL, client="test", seq=1)
    wait_killed(daemon)
    daemon.start()
    child = daemon.submit("true", after_any=ALL, client="test", seq=1)
    assert (child, daemon.job(child)["after_any"]) == (MANY + 1, list(range(1, MANY + 1)))
    daemon.call("job.cancel", ids=[[1, MANY - 1]])
    assert daemon.call("job.prune", ids=[MANY - 1])["refused"] == 1
    assert daemon.call("job.why", id=child)["reason"] == f"it waits for job {MANY} (waiting)"
    daemon.call("job.cancel", ids=[MANY])
    assert daemon.wait(child)["state"] == "succeeded"
    assert rows(daemon, "edges", "unlinked") == [MANY, 0]


@pytest.mark.build("faults")
def test_kill_9_while_a_pruned_jobs_edges_are_deleted(daemon):
    start(daemon, "edges-removed:60:kill")
    child = daemon.submit("true", after=ALL)
    daemon.call("job.cancel", ids=[child])
    daemon.rpc.send("job.prune", ids=[child])
    wait_killed(daemon)
    daemon.start()
    cancel_parents(daemon)
    assert daemon.call("job.prune", all=True)["refused"] == 0
    assert rows(daemon, "jobs", "edges", "edge_removals") == [0, 0, 0]
