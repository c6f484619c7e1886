"""Autostart, and the daemon commands."""

import functools
import os
import shutil
import signal
import stat

import psutil
import pytest

from harness import DEADLINE, NOBODY, Poolctl, alive, wait_for


@pytest.fixture
def user(sandbox, folder):
    """The poolctl of a user who named no path. Never root, whose defaults are the machine's."""
    for program in "poolctl", "poold", "poold-worker":
        shutil.copy(sandbox.build / program, folder)
    env = {name: value for name, value in sandbox.env.items() if not name.startswith("POOLD_")}
    ctl = Poolctl(folder / "poolctl", env, folder)
    identity = {}
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
        identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    call = functools.partial(ctl, **identity)
    call.spawn = functools.partial(ctl.spawn, **identity)
    call.json = functools.partial(ctl.json, **identity)
    yield call
    call("daemon", "stop", code=None)


def test_autostart_detaches_the_daemon(user, folder):
    reader, writer = os.pipe()
    done = user("run", "echo", "hi", env={"SECRET": "1"}, pass_fds=[writer])
    os.close(writer)
    assert done.stdout == "hi\n" and "started the daemon" in done.stderr
    with open(reader) as pipe:
        assert pipe.read() == ""
    pid = user.json("daemon", "status")["pid"]
    assert os.getsid(pid) == pid and "SECRET" not in psutil.Process(pid).environ()
    state = folder / "xdg-state/poold"
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert stat.S_IMODE((state / "poold.log").stat().st_mode) == 0o600
    assert user("ls").stderr == ""
    user("daemon", "stop")
    assert not alive(pid)


def test_a_reload_says_so_when_there_is_no_file(user):
    user("daemon", "start")
    assert "poold/poold.yaml: there is no such file" in user("daemon", "reload").stderr


def test_a_start_shows_the_warnings_about_the_config(user, folder):
    (folder / "pools.yaml").write_text("pools: {p: {core_size: 1, max_size: 3}}")
    warning, _ = user("daemon", "start", "--config", "pools.yaml").stderr.splitlines()
    assert warning.startswith("warning: ") and "max_size is never reached" in warning


def test_racing_clients_get_one_daemon(user):
    clients = [user.spawn("submit", "true", env={"POOLD_STATE_DIR": "mine"}) for _ in range(8)]
    outs, errs = zip(*(client.communicate(timeout=DEADLINE) for client in clients))
    user("--state-dir", "mine", "daemon", "stop")
    assert sorted(outs) == [f"{n}\n" for n in range(1, 9)], errs
    assert "".join(errs).count("started the daemon") == 1


def test_when_there_is_no_autostart(user, folder):
    user("daemon", "status", code=69)
    user("daemon", "stop", code=69)
    user("ls", env={"POOLD_AUTOSTART": "0"}, code=69)
    user("ls", env={"POOLD_SOCKET": "named.sock"}, code=69)
    user("ls", "--socket", "named.sock", code=69)
    assert not (folder / "xdg-state").exists()


def test_autostart_shows_a_bad_config(user, folder):
    config = folder / "xdg-config/poold/poold.yaml"
    config.parent.mkdir(parents=True)
    for key, stale in ("core_sise", "max_sise"), ("max_sise", "core_sise"):
        config.write_text(f"pools:\n  p:\n    {key}: 1\n")
        message = user("ls", code=78).stderr
        assert "poold.yaml:3:5" in message and key in message and stale not in message


def test_a_waiting_client_replaces_a_crashed_daemon_but_not_a_stopped_one(user, folder):
    client = user.spawn("run", "-c", "echo up; until [ -e go ]; do sleep 0.01; done; echo done")
    assert client.stdout.readline() == "up\n"
    psutil.Process(user.json("daemon", "status")["pid"]).send_signal(signal.SIGKILL)
    (folder / "go").touch()
    assert client.communicate(timeout=DEADLINE)[0] == "done\n" and client.returncode == 0

    user("pool", "pause", "default")
    user("submit", "true")
    client = user.spawn("logs", "-f", 1, 2, env={"POOLD_RECONNECT": "1.3s"})
    assert client.stdout.readline() == "up\n"
    user("daemon", "stop")
    assert "stopped" in client.communicate(timeout=DEADLINE)[1] and client.returncode == 69
    user("daemon", "status", code=69)


def test_start_on_a_named_socket(user, folder):
    (folder / "my.yaml").write_text("pools: {mine: {}}\n")
    start = "--socket", "my.sock", "daemon", "start", "--config", "my.yaml"
    pid = user.json(*start)["pid"]
    again = user(*start)
    status = user("daemon", "status", "--socket", "my.sock")
    pools = user("pools", "--socket", "my.sock")
    user("daemon", "stop", "--socket", "my.sock")
    assert f"already running (pid {pid})" in again.stderr
    assert str(folder / "my.yaml") in status.stdout and "mine" in pools.stdout


def test_restart_starts_one_if_none_runs(user):
    assert user.json("daemon", "restart")["state"] == "running"


def test_restart_keeps_running_jobs(daemon, gate, poolctl):
    daemon.start()
    held = gate()
    job = daemon.submit(held.argv)
    held.wait_started()
    before = poolctl.json("daemon", "status")
    assert poolctl.json("daemon", "restart")["instance"] != before["instance"]
    held.release(code=7)
    poolctl("wait", "--exit-code", job, code=7)


def test_reload(daemon, poolctl):
    daemon.start()
    daemon.configure("pools:\n  p: {core_size: 1, max_size: 2}\n")
    assert "max_size" in poolctl("daemon", "reload").stderr
    daemon.configure("pools:\n  q: {keep_alive: 10x, prestart: flase}\n")
    for command in "reload", "restart":
        message = poolctl("daemon", command, code=78).stderr
        assert "10x" in message and "flase" in message
    assert daemon.pool("p")["max_size"] == 2


def test_stop_drain_returns_after_the_exit(daemon, gate, poolctl, folder):
    daemon.start({"pools": {"default": {"max_size": 1}}})
    held = gate()
    daemon.submit(held.argv)
    daemon.submit(["touch", "drained"])
    client = poolctl.spawn("daemon", "stop", "--drain")
    wait_for(lambda: daemon.call("daemon.info")["state"] == "draining")
    poolctl("submit", "true", code=69)
    held.release()
    client.communicate(timeout=DEADLINE)
    assert client.returncode == 0 and not alive(daemon.pid) and (folder / "drained").exists()
    assert daemon.wait_exit() == 0
