"""Turns among users and batches. tests/unit/test_turns.c has the shares of time."""

import pytest


def share(daemon, **settings):
    daemon.reload({"pools": {"default": {"max_size": 1, "allow": ["@team"], **settings}}})


def queue(client, count, **fields):
    ids = []
    while len(ids) < count:
        ids += client.call("job.submit_many", jobs=[{}] * min(count - len(ids), 1000),
                           defaults={"argv": ["true"], "cwd": "/", **fields})["ids"]
    return ids


def lineup(daemon, **params):
    page = daemon.call("job.list", order="run", state=["queued"], **params)
    rest = lineup(daemon, **{**params, "cursor": page["cursor"]}) if page["cursor"] else []
    return [job["id"] for job in page["jobs"]] + rest


def order_of_starts(daemon, ids):
    daemon.call("job.await", ids=ids)
    return [int(line) for line in (daemon.folder / "starts").read_text().split()]


def noting(daemon):
    (daemon.folder / "starts").touch()
    (daemon.folder / "starts").chmod(0o666)
    return {"argv": ["sh", "-c", f"echo $POOLD_JOB_ID >>{daemon.folder}/starts"]}


@pytest.mark.parametrize("needs", [{}, {"cpus": 1}])
def test_a_users_first_job_is_next_behind_a_long_queue(machine, daemon, gate, needs):
    daemon.reload({"resources": {"cpus": 1}, "pools": {"default": {
        "max_size": 4 if needs else 1, "allow": ["@team"], "fair": "user"}}})
    first = machine.connect("first")
    running, *_ = queue(first, 5000, argv=["sleep", "1000"], priority=9, **needs)
    daemon.wait_state(running, "running")
    [late] = queue(machine.connect("second"), 1, **needs)
    assert daemon.call("job.why", id=late)["position"] == 1
    assert daemon.call("job.list", order="run", limit=2)["jobs"][1]["id"] == late
    first.call("job.cancel", ids=[running])
    assert daemon.wait(late)["state"] == "succeeded"
    daemon.wait_state(running + 1, "running")
    assert daemon.job(running + 1)["started_at"] >= daemon.job(late)["finished_at"]
    daemon.call("job.cancel", all=True)


def test_what_a_user_has_used_outlives_a_kill(machine, daemon):
    share(daemon, fair="user")
    machine.ctl("first", "run", "sleep", "0.05")
    daemon.call("pool.pause", pool="default")
    ids = queue(machine.connect("first"), 1) + queue(machine.connect("second"), 1)
    daemon.kill()
    daemon.start()
    assert lineup(daemon) == ids[::-1]


def test_shares_and_priority_show_in_the_order(machine, daemon):
    share(daemon, fair="user", shares={"second": 3})
    daemon.call("pool.pause", pool="default")
    ones = queue(machine.connect("first"), 20)
    twos = queue(machine.connect("second"), 20)
    [urgent] = queue(machine.connect("first"), 1, priority=5)
    order = lineup(daemon, limit=7)
    assert sorted(order) == ones + twos + [urgent]
    assert [job for job in order if job not in twos] == [urgent] + ones
    assert sum(job in twos for job in order[:18]) == 13
    assert [job["id"] for job in machine.connect("second").call("job.list", order="run")["jobs"]
            ] == twos


def test_batches_and_loose_jobs_take_turns_as_ls_and_why_foretell(daemon):
    daemon.start({"pools": {"default": {"max_size": 1, "fair": "batch"}}})
    daemon.call("pool.pause", pool="default")
    job = noting(daemon)
    one, two = queue(daemon, 60, batch="one", **job), queue(daemon, 30, batch="two", **job)
    loose = queue(daemon, 2, **job)
    foretold = lineup(daemon, limit=11)
    assert foretold[:8] == [one[0], two[0], loose[0], one[1], two[1], loose[1], one[2], two[2]]
    assert [daemon.call("job.why", id=each)["position"] for each in foretold] == list(range(1, 93))
    daemon.call("pool.resume", pool="default")
    assert order_of_starts(daemon, foretold) == foretold


def test_a_live_change_reorders_the_queue(machine, daemon):
    share(daemon)
    daemon.call("pool.pause", pool="default")
    a, b = queue(machine.connect("first"), 2, batch="x", cpus=1)
    c, d = queue(machine.connect("first"), 2, batch="y")
    [e] = queue(machine.connect("second"), 1)
    for fair, order in [("batch", [a, c, e, b, d]), ("user", [a, e, b, c, d]),
                        ("none", [a, b, c, d, e])]:
        daemon.ctl("pool", "set", "default", "--fair", fair)
        assert lineup(daemon) == order
    daemon.call("pool.resume", pool="default")
    assert daemon.call("job.await", ids=[[a, e]])["states"] == {"succeeded": 5}


def test_a_full_queue_evicts_from_whoever_has_most(machine, daemon):
    share(daemon, fair="user", queue_capacity=3, rejection="discard-oldest")
    daemon.call("pool.pause", pool="default")
    queue(machine.connect("second"), 1)
    ids = queue(machine.connect("first"), 3, priority=9)
    queue(machine.connect("second"), 1)
    assert [job["id"] for job in daemon.call("job.list", state=["discarded"])["jobs"]] == ids[:2]


@pytest.mark.parametrize("settings, said", [
    ({"fair": "users"}, "user"), ({"fair": "user", "shares": {"root": 0}}, "at least 1"),
    ({"defaults": {"cpus": 2}, "ceilings": {"cpus": 1}}, "ceilings.cpus"),
    ({"ceilings": {"memory": 8}}, "1MiB"),
])
def test_a_mistake_in_the_config_is_named(daemon, settings, said):
    done = daemon.check({"pools": {"p": settings}})
    assert (done.returncode, said in done.stderr) == (78, True)


def test_shares_that_do_nothing_are_warned_of(daemon):
    said = daemon.check({"pools": {"p": {"shares": {f"no-user-{n}": 2 for n in range(20)}}}}).stderr
    assert "only under fair: user" in said and "no-user-19" in said
