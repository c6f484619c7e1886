"""{%} and $POOLD_SLOT: within the limit, and never shared."""

import random

import pytest

from harness import wait_for
from harness.board import queue_behind, runs, wide_window
from harness.processes import frozen


def running_slots(daemon, **selector):
    return sorted(job["slot"] for job in daemon.call("job.list", state=["running"],
                                                     **selector)["jobs"])


@pytest.mark.parametrize("limit", [[], ["-j", 3]])
def test_no_two_jobs_share_one(daemon, poolctl, limit):
    daemon.start({"pools": {"default": {"max_size": 6, "prestart": True}}})
    line = 'mkdir "slot{%}" && echo $POOLD_SLOT && rmdir slot{%}'
    done = poolctl("map", "--output", *limit, "-N", 0, "-c", line, input="x\n" * 400)
    assert set(done.stdout.split()) <= set("123" if limit else "123456")


def test_the_slot_is_put_in_words_but_not_in_items(daemon, poolctl, folder):
    daemon.start()
    (folder / "d1").mkdir()
    done = poolctl("map", "--output", "-j", 1, "-C", "d{%}", "-e", "V={%}{}", "-e", "KEPT", "sh",
                   "-c", 'echo "$@" $V $KEPT "${PWD##*/}"', "_", "{%}", "{}", ":::", "{%}", "{%1}",
                   env={"KEPT": "{%2}"})
    assert done.stdout == "1 {%} 1{%} {%2} d1\n1 {%1} 1{%1} {%2} d1\n"


def test_a_caller_has_one_of_its_own(daemon, poolctl, gate):
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct",
                                        "rejection": "caller-runs"}}})
    daemon.submit(gate().argv)
    assert poolctl("map", "--output", "echo", "{%}", input="a\n").stdout == "2\n"


@pytest.mark.parametrize("seed", range(3))
def test_through_ends_resizes_and_crashes(daemon, gate, seed):
    chance = random.Random(seed)
    daemon.start({"daemon": {"stop_grace": "1ms"}, "pools": {"default": {"max_size": 5}}})
    daemon.call("batch.open", name="few", limit=2)
    held, size, seen = gate(), 5, set()
    for _ in range(60):
        daemon.submit(held.argv, batch=chance.choice(["few", "plain"]))
    for _ in range(25):
        running = daemon.call("job.list", state=["running"])["jobs"]
        for job in running:
            assert job["id"] in seen or 1 <= job["slot"] <= (2 if job["batch"] == "few:1" else size)
            seen.add(job["id"])
        assert len({(job["batch"], job["slot"]) for job in running}) == len(running)
        if chance.random() < 0.2:
            daemon.kill()
            daemon.start()
        if chance.random() < 0.3:
            size = chance.randint(1, 5)
            daemon.call("pool.update", pool="default", core_size=size, max_size=size)
        ending = chance.choice(running)["id"]
        daemon.call("job.cancel", ids=[ending])
        daemon.wait(ending)
        wait_for(lambda: daemon.pool()["running"] > 0)


@pytest.mark.build("faults")
def test_a_job_that_a_worker_took_keeps_its_slot_through_a_crash(daemon, gate):
    first, second = gate(), gate()
    jobs = queue_behind(daemon, [first, second])
    slot = daemon.job(2)["slot"]
    with frozen(daemon.pid):
        second.release()
        wait_for(lambda: len(runs(daemon)) == len(jobs))
        daemon.send_signal(9)
    daemon.wait_exit()
    daemon.start(env=wide_window(daemon))
    assert {daemon.wait(job)["slot"] for job in jobs} == {slot}
    assert running_slots(daemon) == [3 - slot]
