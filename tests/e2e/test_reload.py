"""The config file: --check, reload, and how live changes stand against it."""

import re
import signal

BAD = "pools:\n  p:\n    core_sise: 2\n    keep_alive: 10x\n    prestart: flase\n"


def pools(**settings):
    return {"pools": settings}


def test_check_reports_every_error_and_touches_nothing(daemon):
    daemon.configure(BAD)
    for options in (["--check"], []):
        done = daemon.run_to_exit(*options)
        assert done.returncode == 78
        assert re.findall(r"poold\.yaml:(\d+):(\d+): ", done.stderr) == [
            ("3", "5"), ("4", "17"), ("5", "15")]
        assert "core_size" in done.stderr
    assert not daemon.state.exists() and not daemon.socket.exists()


def test_check_warns_of_a_pointless_setting(daemon):
    done = daemon.check(pools(p={"core_size": 1, "max_size": 2}))
    assert done.returncode == 0
    assert "max_size" in done.stderr
    assert not daemon.state.exists()


def test_the_default_pool_needs_no_config(daemon):
    daemon.start("")
    assert daemon.run(["true"])["pool"] == "default"


def test_a_bad_reload_changes_nothing(daemon):
    daemon.start(pools(p={"max_size": 3}))
    before = daemon.call("pool.list")
    daemon.configure(BAD + "  new: {}\n")
    assert len(daemon.rpc.error("daemon.reload").data["errors"]) == 3
    assert daemon.call("pool.list") == before


def test_hup_reloads_and_a_larger_pool_takes_up_its_backlog(daemon):
    daemon.start(pools(p={"max_size": 1}))
    for _ in range(3):
        daemon.submit(["sleep", "600"], pool="p")
    daemon.configure(pools(p={"max_size": 2}, new={}))
    daemon.send_signal(signal.SIGHUP)
    daemon.wait_pool("p", running=2, queued=1)
    assert daemon.pool("new")["state"] == "running"


def test_an_override_lasts_until_a_reset_or_the_files_own_value_changes(daemon):
    def seen():
        pool = daemon.pool("p")
        return pool["keep_alive"], pool["queue_capacity"], sorted(pool["overrides"])

    daemon.start(pools(p={"keep_alive": 1, "queue_capacity": 1}))
    daemon.call("pool.update", pool="p", keep_alive=7, queue_capacity=7)
    daemon.reload(pools(p={"keep_alive": 1, "queue_capacity": 1, "max_size": 5}))
    assert seen() == (7, 7, ["keep_alive", "queue_capacity"])
    daemon.restart()
    assert seen() == (7, 7, ["keep_alive", "queue_capacity"])
    daemon.reload(pools(p={"keep_alive": 2, "queue_capacity": 1}))
    assert seen() == (2, 7, ["queue_capacity"])
    daemon.restart(pools(p={"keep_alive": 1, "queue_capacity": 3}))
    assert seen() == (1, 3, [])
    daemon.call("pool.update", pool="p", keep_alive=7)
    daemon.call("pool.reset", pool="p")
    daemon.restart()
    assert seen() == (1, 3, [])


def test_pause_and_shutdown_survive_reload_and_restart(daemon):
    daemon.start(pools(a={}, b={}))
    daemon.call("pool.pause", pool="a")
    daemon.call("pool.shutdown", pool="b")
    daemon.call("daemon.reload")
    daemon.restart()
    assert [(daemon.pool(name)["state"], daemon.pool(name)["overrides"]) for name in "ab"] == [
        ("paused", ["paused"]), ("terminated", ["shutdown"])]


def test_a_pool_that_leaves_the_file_keeps_its_jobs(daemon, gate):
    held = gate()
    daemon.start(pools(p={"max_size": 1}, empty={}))
    running, queued = daemon.submit(held.argv, pool="p"), daemon.submit(["true"], pool="p")
    daemon.reload({})
    assert daemon.rpc.error("pool.get", pool="empty").reason == "not-found"
    daemon.rpc.error("job.submit", argv=["true"], pool="p")
    held.release()
    assert daemon.wait(running)["state"] == "succeeded"
    daemon.restart()
    assert daemon.job(queued)["attempt"] == 0
    assert "config" in daemon.job(queued)["reason"]
    daemon.reload(pools(p={}))
    assert daemon.wait(queued)["state"] == "succeeded"
