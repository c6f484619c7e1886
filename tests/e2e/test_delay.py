"""Jobs with `delay` and `at`."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness import ms


def test_no_job_starts_early(daemon):
    daemon.start()
    at = time.time_ns() // 1_000_000 + 300
    timed, delayed = daemon.submit(["true"], at=at / 1000), daemon.submit(["true"], delay="200ms")
    assert ms(daemon.wait(timed)["started_at"]) >= at
    record = daemon.wait(delayed)
    assert ms(record["started_at"]) - ms(record["submitted_at"]) >= 200


def test_a_due_time_outlasts_a_crash(daemon):
    far = daemon.start().submit(["true"], at="2100-01-01T01:00:00+01:00")
    near = daemon.submit(["true"], delay=0.2)
    daemon.kill()
    assert daemon.start().wait(near)["state"] == "succeeded"
    record = daemon.job(far)
    assert (record["state"], record["due_at"]) == ("waiting", "2100-01-01T00:00:00.000Z")


def test_a_full_pool_does_not_refuse_it_but_a_closed_one_does(daemon, gate):
    held = gate()
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct"}}}).submit(held.argv)
    job = daemon.submit(["true"], delay="20ms")
    daemon.wait_state(job, "queued")
    daemon.call("pool.shutdown", pool="default")
    assert daemon.rpc.error("job.submit", argv=["true"], delay=1).reason == "rejected"
    held.release()
    assert daemon.wait(job)["state"] == "succeeded"


def test_at_is_read_in_the_callers_zone(daemon, poolctl):
    daemon.start(env={"TZ": "America/Lima"})
    days = [datetime.now(ZoneInfo("Asia/Tokyo"))]
    job = poolctl.submit("--at", "tomorrow 23:59", "true", env={"TZ": "Asia/Tokyo"})
    days.append(datetime.now(ZoneInfo("Asia/Tokyo")))
    assert daemon.job(job)["due_at"] in [f"{day + timedelta(days=1):%F}T14:59:00.000Z"
                                         for day in days]


def test_a_past_time_runs_now_with_a_warning(daemon, poolctl):
    daemon.start()
    done = poolctl("run", "--at", "2020-01-01 09:00", "echo", "hi")
    assert done.stdout == "hi\n" and "in the past" in done.stderr


@pytest.mark.parametrize("words, reason", [
    (["--at", "03/04/2027"], "ambiguous"),
    (["--at", "2027-03-28 02:30"], "skip"),
    (["--at", "2027-10-31 02:30"], "twice"),
    (["--at", "09:00", "--delay", "1m"], "not both"),
])
def test_an_unclear_time_is_refused(poolctl, words, reason):
    assert reason in poolctl("submit", *words, "true", code=64, env={"TZ": "Europe/Berlin"}).stderr


@pytest.mark.parametrize("at", ["2100-01-01 09:00", "09:00", -1, 1e15, True])
def test_the_protocol_takes_only_exact_times(daemon, at):
    error = daemon.start().rpc.error("job.submit", argv=["true"], at=at)
    assert error.reason == "invalid" and error.message.startswith("at: ")
