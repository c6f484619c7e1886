"""event.subscribe and poolctl events."""

import json
import signal

import pytest

from harness import SELDOM, wait_for


def subscribe(daemon, **selector):
    client = daemon.connect()
    client.send("event.subscribe", **selector)
    assert next_event(client)["type"] == "subscribed"
    return client


def next_event(client):
    return client.read()["params"]["event"]


def test_a_job_is_told_of_at_each_step_without_its_environment(daemon):
    daemon.start()
    client = subscribe(daemon)
    job = daemon.run("exit 3", env={"TOKEN": "hunter2"}, retries=1, retry_delay=0.01)
    events = [next_event(client) for _ in range(6)]
    assert [(event["from"], event["job"]["state"]) for event in events] == [
        (None, "queued"), ("queued", "running"), ("running", "waiting"), ("waiting", "queued"),
        ("queued", "running"), ("running", "failed")]
    assert events[-1]["job"].items() <= job.items()
    assert "hunter2" not in json.dumps(events)


def test_a_selector_also_matches_jobs_that_come_later(daemon):
    daemon.start()
    daemon.run("true", batch="mine")
    client = subscribe(daemon, batch="mine", state=["failed"])
    daemon.run("false")
    daemon.call("pool.pause", pool="default")
    daemon.call("pool.resume", pool="default")
    daemon.run("true", batch="mine")
    wanted = daemon.run("false", batch="mine")
    assert next_event(client)["job"]["id"] == wanted["id"]


def test_pools_and_schedules_are_told_of_when_they_change(daemon):
    daemon.start()
    client = subscribe(daemon)
    config = {"pools": {"p": {"max_size": 1, "worker": {"env": {"TOKEN": "hunter2"}}}}}
    daemon.reload(config)
    daemon.reload(config)
    daemon.call("pool.update", pool="p", max_size=3)
    daemon.call("pool.pause", pool="p")
    daemon.reload({})
    daemon.call("schedule.add", name="s", cron=SELDOM, argv=["true"], env={"T": "hunter2"})
    daemon.call("schedule.pause", name="s")
    daemon.call("schedule.remove", name="s")
    events = [next_event(client) for _ in range(7)]
    assert [(e["type"], e["change"], e[e["type"]]["state"]) for e in events] == [
        ("pool", "added", "running"), ("pool", "settings", "running"), ("pool", "state", "paused"),
        ("pool", "removed", "paused"), ("schedule", "changed", "active"),
        ("schedule", "changed", "paused"), ("schedule", "removed", "paused")]
    assert events[1]["pool"]["max_size"] == 3
    assert "hunter2" not in json.dumps(events)


def test_a_slow_reader_is_told_exactly_how_many_it_missed(daemon):
    daemon.start()
    client = subscribe(daemon)
    total = 1500
    daemon.submit_many([{}] * total, argv=["true", "x" * 10000], hold=True)
    seen = 0
    while (event := next_event(client))["type"] == "job":
        seen += 1
        assert event["job"]["id"] == seen
    assert (event["type"], event["count"]) == ("missed", total - seen)
    assert seen * 10000 < 5 << 20
    job = daemon.submit("true")
    assert next_event(client)["job"]["id"] == job


@pytest.mark.build("faults")
def test_no_event_tells_of_a_change_that_was_not_stored(daemon):
    safety = daemon.folder / "safety"
    safety.touch()
    daemon.start(env={"POOLD_FAULT": "before-commit:*:kill", "POOLD_FAULT_ONCE": str(safety)})
    client = subscribe(daemon)
    safety.unlink()
    daemon.rpc.send("job.submit", argv=["true"], hold=True)
    assert client.read() is None
    assert daemon.wait_exit() == -signal.SIGKILL


def test_poolctl_says_that_a_restart_may_have_left_a_gap(daemon, poolctl):
    daemon.start()
    with poolctl.spawn("events", "--state", "succeeded") as reader:
        try:
            assert json.loads(reader.stdout.readline())["type"] == "subscribed"
            daemon.restart()
            assert json.loads(reader.stdout.readline())["type"] == "gap"
            job = daemon.run("true", name="\x1b[2J\x9b")
            line = reader.stdout.readline()
            assert json.loads(line)["job"]["name"] == job["name"] and line.isascii()
            reader.stdout.close()
            wait_for(lambda: reader.poll() == 0, "it to see that its reader has gone")
            assert "may have been missed" in reader.stderr.read()
        finally:
            reader.kill()
