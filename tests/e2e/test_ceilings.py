"""A pool's ceilings hold for every user but root, by every way in."""

import json

import pytest

from harness import SELDOM, wait_for

CEILINGS = {"timeout": "1h", "cpus": 1, "memory": "64M", "gpus": 0, "priority": 5,
            "max_output": "1K"}
ABOVE = [("timeout", "2h"), ("timeout", "none"), ("cpus", "2"), ("memory", "65M"), ("gpus", "1"),
         ("priority", "6"), ("max_output", "2K")]


def bound(daemon, max_size=2, **ceilings):
    daemon.reload({"resources": {"cpus": 8, "gpus": 1}, "pools": {
        "default": {"max_size": max_size, "allow": ["@team"], "ceilings": ceilings},
        "free": {"allow": ["@team"]}}})


def test_asking_for_more_is_refused_by_name_wherever_a_job_is_described(machine, daemon):
    bound(daemon, **CEILINGS)
    for name, value in ABOVE:
        flag = ("--" + name.replace("_", "-"), value)
        line = json.dumps({"argv": ["true"], name: int(value) if value.isdigit() else value})
        for words, stdin in [(["submit", *flag, "true"], ""), (["map", *flag, "true"], "x\n"),
                             (["schedule", "add", "s", "--cron", SELDOM, *flag, "true"], ""),
                             (["schedule", "import", *flag, "-"], "@daily true\n"),
                             (["submit", "--file", "-"], line)]:
            said = machine.ctl("first", *words, input=stdin, code=77).stderr
            assert f"ceilings.{name}" in said, words
        daemon.ctl("run", *flag, "true")
    assert daemon.count(user="first") == 0
    assert "ceilings.timeout" in machine.ctl("first", "submit", "--leftovers", "keep", "true",
                                             code=77).stderr
    machine.ctl("first", "run", "--timeout", "1h", "--cpus", "1", "--priority", "5", "true")


def test_set_and_retry_are_no_way_round_but_root_may(machine, daemon):
    bound(daemon, **CEILINGS)
    held = machine.submit("first", "--hold", "true")
    ended = daemon.wait(machine.submit("first", "true"))["id"]
    large = machine.submit("first", "-p", "free", "--hold", "--cpus", "2", "true")
    for words in (["set", held, "--priority", "6"], ["set", held, "--memory", "1G"],
                  ["retry", ended, "--cpus", "2"], ["set", large, "--to-pool", "default"]):
        assert "ceilings." in machine.ctl("first", *words, code=77).stderr
        daemon.ctl(*words)
    daemon.wait(ended)
    machine.ctl("first", "retry", ended, code=77)
    long = machine.submit("first", "-p", "free", "--hold", "--timeout", "9h", "true")
    machine.ctl("first", "set", long, "--to-pool", "default")
    assert daemon.job(long)["timeout"] == 3600


def test_a_job_that_asks_for_nothing_is_bound_even_if_it_is_older(machine, daemon):
    bound(daemon)
    older = machine.submit("first", "--hold", "sleep", "1000")
    bound(daemon, timeout="100ms")
    machine.ctl("first", "release", older)
    assert (daemon.wait(older)["state"], daemon.job(older)["timeout"]) == ("timed-out", 0.1)
    bound(daemon, max_output="1K", memory="32M")
    loud = daemon.wait(machine.submit("first", "head", "-c", "1M", "/dev/zero"))
    assert loud["max_output"] == 1024 and len(daemon.output(loud["id"])) < 100_000
    for words in ([], ["--memory", "0"], ["--memory", "auto"]):
        fat = daemon.wait(machine.submit("first", *words, "-c",
                                         "dd if=/dev/zero bs=100M count=1 | sleep 1000"))
        assert (fat["state"], "ceilings.memory" in fat["reason"]) == ("failed", True)


@pytest.mark.parametrize("fair", ["none", "user", "batch"])
def test_running_per_user_lets_others_pass_and_outlives_a_kill(machine, daemon, fair):
    bound(daemon, max_size=4, running_per_user=1)
    daemon.call("pool.update", pool="default", fair=fair)
    running, kept = (machine.submit("first", "-b", batch, "sleep", "1000") for batch in "ab")
    daemon.wait_state(running, "running")
    daemon.kill()
    daemon.start()
    machine.ctl("second", "run", "true")
    why = daemon.call("job.why", id=kept)
    assert (why["cause"], "running_per_user" in why["reason"]) == ("ceiling", True)
    for job in [daemon.submit(["sleep", "1000"]) for _ in range(2)]:
        daemon.wait_state(job, "running")
    daemon.call("job.cancel", ids=[running])
    daemon.wait_state(kept, "running")


def test_a_job_at_that_ceiling_can_wait_for_its_own_child(machine, daemon):
    bound(daemon, running_per_user=1)
    assert machine.ctl("first", "run", machine.program, "run", "echo", "in").stdout == "in\n"


def test_queued_per_user_counts_all_that_has_not_started(machine, daemon):
    bound(daemon, queued_per_user=2)
    ended = daemon.wait(machine.submit("first", "true"))["id"]
    elsewhere = machine.submit("first", "-p", "free", "--hold", "true")
    held = machine.submit("first", "--hold", "true")
    machine.submit("first", "--delay", "1h", "true")
    daemon.kill()
    daemon.start()
    for words in (["submit", "true"], ["retry", ended], ["set", elsewhere, "--to-pool", "default"]):
        assert "queued_per_user" in machine.ctl("first", *words, code=77).stderr
    machine.ctl("first", "schedule", "add", "tick", "--every", "1h", "--initial-delay", "0", "true")
    machine.ctl("second", "run", "true")
    assert daemon.count(name="tick") == 0
    machine.ctl("first", "cancel", held)
    wait_for(lambda: daemon.count(name="tick"), "the schedule's run")


def test_a_schedule_above_a_new_ceiling_is_suspended(machine, daemon):
    bound(daemon)
    machine.ctl("first", "schedule", "add", "big", "--cron", SELDOM, "--cpus", "2", "true")
    bound(daemon, cpus=1)
    assert "ceilings.cpus" in machine.ctl("first", "schedule", "run", "big", code=77).stderr
    assert "ceilings.cpus" in machine.connect("first").call("schedule.get", name="big")["reason"]


def test_a_caller_is_not_trusted_to_apply_them(machine, daemon):
    bound(daemon, max_size=1, max_output="1K")
    daemon.call("pool.update", pool="default", queue_capacity=0, rejection="caller-runs")
    daemon.submit(["sleep", "1000"])
    assert "ceilings" in machine.ctl("first", "submit", "true", code=75).stderr


def test_learned_memory_reserves_no_more_than_the_ceiling(machine, daemon):
    bound(daemon, memory="20M")
    job = machine.submit("first", "--memory", "auto", "sleep", "1000")
    daemon.wait_state(job, "running")
    assert daemon.job(job)["reserved_memory_bytes"] == 20 << 20


def test_a_wait_from_another_pool_is_no_way_round_running_per_user(machine, daemon):
    bound(daemon, max_size=4, running_per_user=1)
    daemon.wait_state(machine.submit("first", "sleep", "1000"), "running")
    kept = machine.submit("first", "sleep", "1000")
    waiter = machine.submit("first", "-p", "free", "--cpus", "1", machine.program, "wait",
                            "--timeout", "0.3", kept)
    assert daemon.wait(waiter)["exit_code"] == 124
    assert daemon.job(kept)["state"] == "queued"
