"""pool add and pool rm."""

from harness import SELDOM, wait_for


def names(daemon):
    return [pool["name"] for pool in daemon.call("pool.list")["pools"]]


def test_an_added_pool_outlives_a_crash_and_a_reload(daemon, poolctl, gate):
    daemon.start()
    for _ in range(2):
        poolctl("pool", "add", "p", "--max-size", "1", "--defaults-timeout", "1h")
    held = gate()
    first, second = (daemon.submit(held.argv, pool="p") for _ in range(2))
    poolctl("pool", "set", "p", "--keep-alive", "5s")
    daemon.kill()
    daemon.start()
    daemon.reload({})
    pool = daemon.wait_pool("p", running=1, queued=1, max_size=1, keep_alive=5, source="client")
    assert pool["overrides"] == ["keep_alive"]
    poolctl("pool", "reset", "p")
    daemon.wait_pool("p", max_size=1, keep_alive=60)
    held.release(count=2)
    assert [daemon.wait(job)["timeout"] for job in (first, second)] == [3600] * 2


def test_what_cannot_be_added_is_refused_and_leaves_nothing(daemon, poolctl):
    daemon.start()
    poolctl("pool", "add", "p")
    for name in "p", "default":
        assert "already" in poolctl("pool", "add", name, "--max-size", "3", code=64).stderr
    poolctl("pool", "add", "q", "--core-size", "2", "--max-size", "1", code=64)
    daemon.restart()
    assert names(daemon) == ["default", "p"]


def test_rm_refuses_a_pool_that_is_in_use_or_from_the_file(daemon, poolctl):
    daemon.start({"pools": {"written": {}}})
    poolctl("pool", "add", "p", "--max-size", "1")
    for name in "default", "written":
        assert "from the config" in poolctl("pool", "rm", name, code=64).stderr
    job = daemon.submit("true", pool="p", hold=True)
    assert "1 unfinished job" in poolctl("pool", "rm", "p", code=75).stderr
    poolctl("start", job)
    daemon.wait(job)
    daemon.call("schedule.add", name="s", cron=SELDOM, command="true", pool="p")
    assert "schedule s" in poolctl("pool", "rm", "p", code=75).stderr
    daemon.call("schedule.remove", name="s")
    poolctl("pool", "pause", "p")
    poolctl("pool", "rm", "p")
    wait_for(lambda: "p" not in names(daemon))
    poolctl("submit", "-p", "p", "true", code=66)
    daemon.kill()
    daemon.start()
    assert "p" not in names(daemon) and daemon.count(pool="p") == 1
    assert poolctl.json("pool", "add", "p", "--max-size", "3")["state"] == "running"


def test_the_file_takes_a_pool_over(daemon, poolctl):
    daemon.start()
    poolctl("pool", "add", "p", "--max-size", "1")
    [warning] = daemon.reload({"pools": {"p": {"max_size": 5}}})["warnings"]
    assert "replace those of `pool add`" in warning
    daemon.wait_pool("p", max_size=5, source="file")
    daemon.reload({})
    assert names(daemon) == ["default"]
