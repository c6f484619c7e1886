"""A pool's rate and start_when, and a batch's rate."""

import pytest

from harness import ms, wait_for
from harness.processes import wait_asleep


def gaps(daemon):
    starts = sorted(ms(job["started_at"]) for job in daemon.call("job.list")["jobs"])
    return [later - earlier for earlier, later in zip(starts, starts[1:])]


def cause(daemon, job):
    return daemon.call("job.why", id=job)["cause"]


def test_a_pool_spaces_its_starts(daemon, poolctl):
    daemon.start({"pools": {"default": {"rate": "50/s"}}})
    poolctl("map", "--wait", "true", input="x\n" * 40)
    assert min(gaps(daemon)) >= 18 and sum(gaps(daemon)) >= 39 * 20


def test_a_batch_does_not_save_up_starts_while_its_pool_is_busy(daemon, poolctl):
    daemon.start()
    daemon.call("pool.pause", pool="default")
    poolctl("map", "-b", "b", "--rate", "50/s", "true", input="x\n" * 20)
    assert (daemon.pool()["queued"], daemon.pool()["waiting"]) == (1, 19)
    daemon.call("pool.resume", pool="default")
    poolctl("wait", "--batch", "b")
    assert min(gaps(daemon)) >= 18


@pytest.mark.parametrize("pool, flags, lift", [
    ({"rate": "1/h"}, [], ["pool", "set", "default", "--rate", "none"]),
    ({}, ["--rate", "1/h"], ["map", "-b", "b", "--append", "--rate", "none", "true"]),
])
def test_a_restart_does_not_hurry_the_next_start(daemon, poolctl, pool, flags, lift):
    daemon.start({"pools": {"default": pool}})
    poolctl("map", "-b", "b", *flags, "true", input="1\n2\n")
    daemon.wait(1)
    daemon.kill()
    daemon.start()
    why = daemon.call("job.why", id=2)
    assert why["cause"] == "rate" and "1/h" in why["reason"]
    poolctl(*lift)
    assert daemon.wait(2)["state"] == "succeeded"


@pytest.mark.parametrize("text", ["10", "10/d", "0/s", "fast", "0.1/h"])
def test_a_rate_that_is_not_one_is_refused(daemon, poolctl, text):
    daemon.start()
    assert "/h" in poolctl("map", "--rate", text, "true", code=64).stderr


def test_jobs_wait_for_free_memory(daemon, poolctl):
    daemon.start({"pools": {"default": {"start_when": {"memory_free": "100T"}}}})
    job = daemon.submit("true")
    assert cause(daemon, job) == "memory-free"
    poolctl("pool", "set", "default", "--start-when-memory-free", "1M")
    assert daemon.wait(job)["state"] == "succeeded"


def test_jobs_wait_while_the_load_is_high(daemon, poolctl):
    daemon.start({"pools": {"default": {"max_size": 3}, "busy": {}}})
    daemon.submit("while :; do :; done", pool="busy")
    poolctl("pool", "set", "default", "--start-when-load-below", "0.001")
    wait_for(lambda: cause(daemon, daemon.submit("true")) == "load")
    poolctl("pool", "set", "default", "--start-when-load-below", "10000")
    daemon.wait_pool(queued=0, running=0)


def test_under_start_when_a_pool_grows_by_one_job_at_a_time(daemon, gate):
    daemon.start({"pools": {"default": {"max_size": 3, "start_when": {"load_below": 10000}}}})
    held = gate()
    daemon.submit_many([{}] * 3, argv=held.argv)
    held.wait_started(3)
    assert sum(gaps(daemon)) >= 250


@pytest.mark.build("release")
def test_an_idle_daemon_still_never_wakes(daemon, poolctl):
    daemon.start({"pools": {"default": {
        "rate": "100/s", "start_when": {"load_below": 10000, "memory_free": "1M"}}}})
    poolctl("map", "--wait", "--rate", "100/s", "--memory", "auto", "true", input="1\n2\n3\n")
    daemon.call("pool.update", pool="default", start_when={"memory_free": "100T"})
    daemon.call("job.cancel", ids=[daemon.submit("true")])
    wait_asleep(daemon.pid, seconds=2.5)
