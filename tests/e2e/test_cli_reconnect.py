"""Riding through a daemon's absence. A scripted stand-in cuts connections at exact points."""

import contextlib
import json
import socket

import psutil
import pytest

from harness import DEADLINE, given_time, wait_for
from harness.crashing import wait_gone
from harness.processes import wait_status


class StandIn:
    def __init__(self, path):
        path.unlink(missing_ok=True)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.settimeout(DEADLINE)
        self.listener.bind(str(path))
        self.listener.listen()
        self.lines = None

    def accept(self):
        """Hangs up on the last connection, and takes the next."""
        self.hang_up()
        with self.listener.accept()[0] as connection:
            connection.settimeout(DEADLINE)
            self.lines = connection.makefile("rw", buffering=1)
        return self.read()

    def read(self):
        return json.loads(self.lines.readline())

    def reply(self, request, **members):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **members}), file=self.lines,
              flush=True)

    def refuse(self, request, reason):
        self.reply(request, error={"code": -32000, "message": "sorry", "data": {"reason": reason}})

    def hang_up(self):
        if self.lines:
            self.lines.close()

    def close(self):
        self.hang_up()
        self.listener.close()


@pytest.fixture
def stand_in(daemon):
    with contextlib.closing(StandIn(daemon.socket)) as server:
        yield server


def finish(client):
    out, err = client.communicate(timeout=DEADLINE)
    return client.returncode, out, err


def test_a_submit_is_resent_unchanged(stand_in, poolctl):
    client = poolctl.spawn("submit", "true")
    first, second = stand_in.accept(), stand_in.accept()
    assert first["params"] == second["params"] and {"client", "seq"} <= set(first["params"])
    stand_in.reply(second, result={"id": 7, "outcome": "accepted", "evicted": []})
    assert finish(client) == (0, "7\n", "")


def test_a_signal_is_not_resent(stand_in, poolctl):
    client = poolctl.spawn("signal", 1)
    stand_in.accept()
    stand_in.hang_up()
    code, _, err = finish(client)
    assert code == 69 and "may or may not" in err


def test_unavailable_is_retried_only_for_reads(stand_in, poolctl):
    client = poolctl.spawn("pools", "--json")
    stand_in.refuse(stand_in.accept(), "unavailable")
    stand_in.reply(stand_in.read(), result={"pools": []})
    assert finish(client) == (0, "[]\n", "")
    client = poolctl.spawn("submit", "true")
    stand_in.refuse(stand_in.accept(), "unavailable")
    assert finish(client) == (69, "", "poolctl: sorry\n")


def test_a_refused_connection(stand_in, poolctl):
    client = poolctl.spawn("ls")
    stand_in.accept()
    stand_in.refuse({"id": None}, "denied")
    assert finish(client) == (77, "", "poolctl: sorry\n")


def test_wait_pipelines_pages_and_resends_only_the_open_one(stand_in, poolctl):
    client = poolctl.spawn("wait", "--json")
    stand_in.reply(stand_in.accept(), result={"count": 2, "ids": [[1, 2]], "cursor": "c"})
    request = stand_in.read()
    assert request["params"]["cursor"] == "c"
    stand_in.reply(request, result={"count": 1, "ids": [5], "cursor": None})
    first, second = stand_in.read(), stand_in.read()
    stand_in.reply(second, result={"total": 1, "states": {"succeeded": 1}, "first": 5})
    again = stand_in.accept()
    assert again["params"] == first["params"]
    stand_in.reply(again, result={"total": 2, "states": {"succeeded": 2}, "first": 1})
    assert json.loads(finish(client)[1]) == {"total": 3, "states": {"succeeded": 3}, "first": 5}


@pytest.mark.parametrize("words, patience, code", [
    ([], "50ms", 69),
    (["--timeout", "200ms"], "1h", 124),
])
def test_waiting_for_a_daemon_that_stays_away(daemon, poolctl, words, patience, code):
    def answer_once_and_leave():
        with contextlib.closing(StandIn(daemon.socket)) as stand_in:
            client = poolctl.spawn("wait", *words, env={"POOLD_RECONNECT": patience})
            stand_in.reply(stand_in.accept(), result={"count": 1, "ids": [1], "cursor": None})
            stand_in.read()
        assert finish(client)[0] == code

    given_time(1, answer_once_and_leave)


@pytest.mark.parametrize("how", ["crash", "restart"])
def test_clients_carry_on(daemon, gate, poolctl, how):
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct", "rejection": "block"},
                            "closing": {}}})
    held = gate()
    run = poolctl.spawn("run", "-c", f"echo one; ({held.command}); echo two; exit 3")
    assert run.stdout.readline() == "one\n"
    daemon.submit(held.argv, pool="closing")
    wait = poolctl.spawn("wait", "--exit-code", 1)
    logs = poolctl.spawn("logs", "-f", 1)
    shutdown = poolctl.spawn("pool", "shutdown", "closing", "--wait")
    submit = poolctl.spawn("submit", "true")
    assert logs.stdout.readline() == "one\n"
    daemon.wait_pool(blocked=1)
    daemon.wait_pool("closing", state="shutdown")
    wait_for(lambda: psutil.Process(wait.pid).connections("unix"))
    wait_status(wait.pid, psutil.STATUS_SLEEPING)  # so its socket is also connected
    if how == "crash":
        daemon.kill()
        daemon.start()
    else:
        poolctl("daemon", "restart")
    held.release(count=2)
    assert finish(run) == (3, "two\n", "")
    assert finish(logs) == (0, "two\n", "")
    assert finish(wait) == (3, "", "")
    assert finish(shutdown)[0] == 0
    assert finish(submit) == (0, "3\n", "")
    assert len(poolctl.json("ls")) == 3


def test_a_callers_job_needs_no_daemon(daemon, gate, poolctl):
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct",
                                        "rejection": "caller-runs"}}})
    daemon.submit(gate().argv)
    talker, sleeper = gate(), gate()
    talking = poolctl.spawn("run", "-c", f"echo 0; ({talker.command}); seq 200000; exit 3")
    assert talking.stdout.readline() == "0\n"
    sleeping = poolctl.spawn("run", "--timeout", "1s", *sleeper.argv)
    wait_for(lambda: sleeper.pids() or sleeping.poll() is not None, "its start, or the timeout")
    daemon.kill()
    talker.release()
    rest = "".join(f"{n}\n" for n in range(1, 200001))
    assert talking.stdout.read(len(rest)) == rest
    wait_gone(*sleeper.pids())
    daemon.start()
    assert finish(talking) == (3, "", "") and finish(sleeping)[0] == 124
    assert daemon.output(2).decode() == "0\n" + rest
