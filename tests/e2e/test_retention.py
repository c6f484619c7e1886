"""Pruning, by hand and by itself."""

import pytest

from harness import wait_for


def start(daemon, **settings):
    daemon.start({"daemon": {"sync": "periodic", **settings}})


def ids(daemon):
    return [job["id"] for job in daemon.call("job.list")["jobs"]]


def logs(daemon):
    return list(daemon.state.glob("logs/*"))


def state_bytes(daemon):
    return sum(path.stat().st_size for path in daemon.state.glob("poold.db*"))


def fill(daemon, count):
    daemon.submit_many([{}] * count, argv=["true", "x" * 500], hold=True)
    return state_bytes(daemon)


def test_prune_removes_every_attempt_and_spares_what_is_needed(daemon):
    start(daemon)
    noisy = daemon.run("echo a; echo b >&2; false", retries=1, retry_delay="1ms")["id"]
    parent, member = daemon.run("true")["id"], daemon.run("true", batch="b")["id"]
    child = daemon.submit("true", after=[parent, "@b"], hold=True)
    daemon.run("echo later", batch="b", key="k")
    assert logs(daemon)
    assert daemon.call("job.prune", all=True, older_than="1h")["count"] == 0
    result = daemon.call("job.prune", all=True)
    assert (result["count"], result["refused"]) == (2, 2) and "dependants" in result["reason"]
    assert (ids(daemon), logs(daemon)) == ([parent, member, child], [])
    assert daemon.rpc.error("job.output", id=noisy).reason == "not-found"
    assert daemon.run("true", key="k")["id"] == 6
    daemon.call("job.cancel", ids=[child])
    assert daemon.call("job.prune", all=True)["count"] == 4
    assert daemon.call("daemon.info")["finished"] == 0


@pytest.mark.build("faults")
def test_a_crash_in_a_prune_leaves_no_output_behind(daemon):
    daemon.start(env={"POOLD_FAULT": "before-log-removal:1:kill"})
    daemon.run("seq 1000")
    daemon.rpc.send("job.prune", all=True)
    daemon.wait_exit()
    assert logs(daemon)
    daemon.start()
    assert ids(daemon) == []
    wait_for(lambda: not logs(daemon))


def test_prune_shrinks_the_state_folder_and_no_id_returns(daemon):
    start(daemon)
    full = fill(daemon, 10000)
    daemon.call("job.cancel", all=True)
    assert daemon.call("job.prune", all=True)["count"] == 10000
    assert state_bytes(daemon) < full / 20
    daemon.kill()
    daemon.start()
    assert daemon.submit("true") == 10001


def test_retention_by_count_drops_the_oldest_and_gives_the_disk_back(daemon):
    start(daemon, retain_jobs=3)
    full = fill(daemon, 5000)
    child = daemon.submit("true", after_any=[1], hold=True)
    daemon.call("job.cancel", ids=[[1, 5000]])
    wait_for(lambda: daemon.count() == 4 and state_bytes(daemon) < full / 20)
    assert ids(daemon) == [1, 4999, 5000, child]


def test_retention_by_age_spares_a_job_until_its_dependant_has_ended(daemon):
    start(daemon, retain="100ms")
    parent = daemon.submit("echo parent", hold=True)
    child = daemon.submit("true", after=[parent], hold=True)
    daemon.call("job.release", ids=[parent])
    daemon.wait(parent)
    daemon.submit("echo other")
    wait_for(lambda: ids(daemon) == [parent, child])
    daemon.call("job.release", ids=[child])
    wait_for(lambda: not ids(daemon) and not logs(daemon))


def test_a_reload_applies_retention_and_the_latest_batch_stays(daemon):
    start(daemon, retain="none", retain_jobs="none")
    for _ in range(2):
        daemon.call("batch.open", name="b")
        daemon.run("false", batch="b")
    daemon.reload({"daemon": {"retain": "1ms"}})
    wait_for(lambda: not ids(daemon) and len(daemon.call("batch.list")["batches"]) == 1)
    assert daemon.call("batch.get", batch="b:2")["failed"] == 1
    assert daemon.call("batch.open", name="b")["name"] == "b:3"
