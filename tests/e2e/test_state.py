"""The state folder and the socket: one daemon each, refused when unsound, and private."""

import contextlib
import socket
import sqlite3
import subprocess

import pytest

from harness import DEADLINE
from harness.crashing import contents, one_worker, survey, verdict, wait_gone
from harness.processes import descendants

SECRET = "s3cret-t0ken"


def refusal(daemon, *options):
    done = daemon.run_to_exit(*options)
    assert done.returncode == 69, done
    return done.stderr


def test_a_socket_that_a_killed_daemons_child_holds_for_a_moment_is_taken(daemon):
    with socket.socket(socket.AF_UNIX) as left:
        left.settimeout(DEADLINE)
        left.bind(str(daemon.socket))
        subprocess.run(["true"], preexec_fn=left.listen, check=True)
        daemon.launch()
        left.accept()[0].close()
    daemon.reconnect()
    assert daemon.call("daemon.info")["pid"] == daemon.pid


@pytest.mark.parametrize("moved", [[], ["--socket"], ["--state-dir"]])
def test_a_second_daemon_fails_and_touches_nothing(daemon, gate, folder, moved):
    held = gate()
    job = daemon.start(one_worker()).submit(held.argv)
    held.wait_started()
    before = contents(daemon.state), daemon.socket.stat().st_ino
    assert "already running" in refusal(daemon, *moved, *[folder / "other"] * len(moved))
    assert (contents(daemon.state), daemon.socket.stat().st_ino) == before
    assert not (folder / "other").exists()
    held.release(code=3)
    assert verdict(daemon.connect().call("job.wait", id=job)) == ("failed", 3, 1)


def test_a_stale_socket_is_replaced_but_no_other_file(daemon):
    daemon.socket.write_text("mine")
    assert "not a socket" in refusal(daemon)
    assert daemon.socket.read_text() == "mine"
    daemon.socket.unlink()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(daemon.socket))
    assert daemon.start().run(["true"])["state"] == "succeeded"


def execute(path, script):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def foreign(path):
    path.unlink()
    execute(path, "CREATE TABLE theirs (x)")


HARMS = {
    "header": (lambda path: overwrite(path, 0, b"\xff" * 100), "damaged"),
    "page": (lambda path: overwrite(path, 4 * 4096, b"\xff" * 4096), "damaged"),
    "halved": (lambda path: path.write_bytes(path.read_bytes()[:3 * 4096]), "damaged"),
    "emptied": (lambda path: path.write_bytes(b""), "damaged"),
    "removed": (lambda path: path.unlink(), "damaged"),
    "foreign": (foreign, "not poold's"),
    "newer": (lambda path: execute(path, "PRAGMA user_version = 9999"), "newer poold"),
    "newer field": (lambda path: execute(path, "INSERT INTO meta VALUES ('field:colour', 1)"),
                    'job field "colour"'),
}


def check_refused(daemon, words):
    before = contents(daemon.state)
    message = refusal(daemon)
    assert words in message and "left as it is" in message and str(daemon.state) in message
    assert contents(daemon.state) == before
    assert not daemon.socket.exists()


@pytest.mark.parametrize("harm", HARMS)
def test_an_unsound_database_is_refused_and_left_as_it_is(daemon, harm):
    daemon.start().run(["echo", "kept"])
    daemon.stop()
    HARMS[harm][0](daemon.state / "poold.db")
    check_refused(daemon, HARMS[harm][1])


@pytest.mark.parametrize("harm", ["emptied", "removed"])
def test_so_is_the_log_that_a_crash_left_beside_it(daemon, harm):
    daemon.start().call("pool.pause", pool="default")
    daemon.submit(["true"])
    daemon.kill()
    daemon.socket.unlink()
    HARMS[harm][0](daemon.state / "poold.db")
    check_refused(daemon, "damaged")


def test_so_is_a_large_one_whose_damage_only_reading_shows(daemon):
    daemon.start().submit(["true"], hold=True)
    daemon.stop()
    path = daemon.state / "poold.db"
    execute(path, "CREATE TABLE padding AS SELECT zeroblob(65 << 20)")
    with contextlib.closing(sqlite3.connect(path)) as database:
        [[page]] = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'jobs'")
    overwrite(path, (page - 1) * 4096, b"\xff" * 4096)
    check_refused(daemon, "damaged")


def test_a_prune_leaves_nothing_of_a_job_in_any_file(daemon):
    daemon.start().run(["true"])
    daemon.run("echo $TOKEN", stdin=SECRET * 2000, env={"TOKEN": SECRET})
    assert any(SECRET.encode() in data for data in contents(daemon.state).values())
    daemon.call("job.prune", all=True)
    assert [name for name, data in contents(daemon.state).items() if SECRET.encode() in data] == []


def open_to_others(daemon):
    def mode(path):
        return path.stat().st_mode

    modes = {"state": mode(daemon.state), "socket": mode(daemon.socket),
             **survey(daemon.state, mode)}
    return [name for name in modes if modes[name] & 0o077]


def test_a_token_is_in_no_listing_and_no_file_that_others_can_read(daemon, gate, poolctl):
    held = gate()
    daemon.start(one_worker(), umask=0)
    secretly = {"env": {"TOKEN": SECRET}, "umask": 0}
    poolctl("run", "-c", "echo $TOKEN; echo $TOKEN >&2", **secretly)
    poolctl.submit("-e", f"OTHER={SECRET}", *held.argv, **secretly)
    poolctl.submit("true", **secretly)
    held.wait_started()
    for words in [["ls"], ["show", 1], ["show", 2], ["show", 3], ["pools"],
                  ["pool", "show", "default"], ["daemon", "status"]]:
        assert SECRET not in poolctl(*words).stdout + poolctl(*words, "--json").stdout
    assert SECRET in poolctl("show", "--env", 3).stdout
    assert SECRET not in daemon.log_text() + str([each.cmdline() for each in descendants()])
    assert any(SECRET.encode() in data for data in contents(daemon.state).values())
    assert open_to_others(daemon) == []


def test_state_restored_with_loose_modes_is_closed_again(daemon):
    daemon.start().run(["seq", "1000"])
    [worker] = daemon.pool()["worker_list"]
    daemon.kill()
    wait_gone(worker["pid"])
    restored = [*daemon.state.glob("poold.*"), daemon.state / "logs"]
    for path in restored:
        path.chmod(0o755)
    assert open_to_others(daemon.start()) == []
