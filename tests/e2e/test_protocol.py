"""The wire, as docs/protocol.md gives it."""

import json
import os
import socket
import stat
import subprocess
import sys

import pytest

from harness import DEADLINE, NOBODY

REQUEST_LIMIT = 4 << 20


def line(**members):
    return json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n"


def test_a_request_that_waits_does_not_hold_up_the_next(daemon, gate):
    held = gate()
    rpc = daemon.start().rpc
    request = rpc.send("job.wait", id=daemon.submit(held.argv))
    assert not rpc.answered(request)
    held.release(code=7)
    assert rpc.result(request)["exit_code"] == 7


def test_pipelined_submits_get_ids_in_order_and_can_be_paged(daemon):
    daemon.start()
    results = daemon.rpc.pipeline("job.submit", [daemon.params(["true"])] * 200)
    ids = [result["id"] for result in results]
    assert ids == sorted(set(ids))
    assert daemon.call("job.await", ids=[[ids[0], ids[-1]]])["states"]["succeeded"] == 200
    page = daemon.call("job.list", limit=70)
    listed = page["jobs"]
    while page["cursor"] is not None:
        page = daemon.call("job.list", limit=70, cursor=page["cursor"])
        listed += page["jobs"]
    assert [job["id"] for job in listed] == ids


def test_a_client_that_half_closes_gets_its_replies(daemon, gate):
    held = gate()
    client = daemon.start().connect()
    request = client.send("job.wait", id=daemon.submit(held.argv))
    client.socket.shutdown(socket.SHUT_WR)
    held.wait_started()
    held.release()
    assert client.result(request)["state"] == "succeeded"
    assert client.read() is None


def test_lines_as_people_type_them(daemon):
    client = daemon.start().connect()
    client.socket.sendall(b"\n" + line(id="a", method="daemon.info")[:-1] + b"\r\n\r\n")
    client.socket.sendall(line(id="b", method="daemon.info")[:-1])
    client.socket.shutdown(socket.SHUT_WR)
    assert [(reply["id"], "result" in reply) for reply in iter(client.read, None)] == [
        ("a", True), ("b", True)]


def test_a_request_without_an_id_is_carried_out_and_not_answered(daemon):
    client = daemon.start().connect()
    client.socket.sendall(line(method="pool.pause", params={"pool": "default"}))
    client.send("pool.get", pool="default")
    assert client.read()["result"]["state"] == "paused"


def test_a_bad_line_gets_an_error_and_the_connection_goes_on(daemon):
    client = daemon.start().connect()
    for text, code in [
        (b"{nonsense\n", -32700),
        (b'"\xff"\n', -32700),
        (b"\0\n", -32700),
        (bytes(range(11, 256)) + b"\n", -32700),
        (b"[" * 100000 + b"\n", -32700),
        (b"[" + line(id=1, method="daemon.info")[:-1] + b"]\n", -32600),
        (line(id=1), -32600),
        (line(id=1, method="job.sumbit"), -32601),
        (line(id=1, method="job.get", params=[1]), -32602),
    ]:
        client.socket.sendall(text)
        error = client.read()["error"]
        assert (error["code"], error["data"]["reason"]) == (code, "invalid"), text[:60]
    assert client.call("daemon.info")["pid"] == daemon.pid


def test_an_oversized_line_is_skipped(daemon):
    client = daemon.start().connect()
    request = line(id="full", method="daemon.info")
    client.socket.sendall(request.rjust(REQUEST_LIMIT))
    assert "result" in client.reply("full")
    client.socket.sendall(request.rjust(REQUEST_LIMIT + 2))
    assert client.reply(None)["error"]["data"]["reason"] == "too-large"
    assert client.call("daemon.info")["pid"] == daemon.pid


def test_half_a_request_disturbs_nobody(daemon):
    client = daemon.start().connect()
    client.socket.sendall(line(id=1, method="job.submit", params={"argv": ["true"]})[:-5])
    job = daemon.run(["true"])
    client.socket.shutdown(socket.SHUT_WR)
    assert client.read()["error"]["code"] == -32700
    assert daemon.call("job.list")["jobs"] == [job]


def test_a_bad_parameter_is_named_and_makes_no_job(daemon):
    daemon.start()
    for params, reason, named in [
        ({"argv": ["true"], "timeot": 1}, "invalid", "timeot"),
        ({"argv": "true"}, "invalid", "argv"),
        ({"argv": []}, "invalid", "argv"),
        ({"argv": ["a\0b"]}, "invalid", "argv"),
        ({"argv": [{"base64": "!"}]}, "invalid", "argv"),
        ({}, "invalid", "command"),
        ({"argv": ["true"], "command": "true"}, "invalid", "command"),
        ({"argv": ["true"], "timeout": "10x"}, "invalid", "timeout"),
        ({"argv": ["true"], "timeout": -1}, "invalid", "timeout"),
        ({"argv": ["true"], "priority": 1 << 40}, "invalid", "priority"),
        ({"argv": ["true"], "cwd": "relative"}, "invalid", "cwd"),
        ({"argv": ["true"], "env": {"A=B": "c"}}, "invalid", "env"),
        ({"argv": ["true"], "pool": "absent"}, "not-found", "absent"),
    ]:
        error = daemon.rpc.error("job.submit", **params)
        assert error.reason == reason and named in error.message, (params, error)
    assert daemon.call("job.list")["jobs"] == []
    assert daemon.rpc.error("job.get", id=99).reason == "not-found"
    assert daemon.rpc.error("job.cancel").reason == "invalid"
    assert "verbose" in daemon.rpc.error("daemon.info", verbose=True).message


def test_a_socket_path_that_is_too_long_is_refused(daemon, poolctl, folder):
    path = str(folder / ("s" * 120))
    done = daemon.run_to_exit("--socket", path)
    for refusal in (done, poolctl("--socket", path, "ls", code=None)):
        assert refusal.returncode > 0
        assert "107" in refusal.stderr


def test_only_the_owner_can_open_the_socket_and_the_state(daemon):
    daemon.start(umask=0)
    assert stat.S_IMODE(daemon.socket.stat().st_mode) & 0o077 == 0
    assert stat.S_IMODE(daemon.state.stat().st_mode) & 0o066 == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_refused_even_if_the_socket_is_open(daemon, folder):
    daemon.start()
    folder.chmod(0o711)
    daemon.socket.chmod(0o666)
    stranger = """if True:
        import contextlib, socket, sys
        link = socket.socket(socket.AF_UNIX)
        link.connect(sys.argv[1])
        with contextlib.suppress(BrokenPipeError):
            link.sendall(sys.stdin.buffer.read())
        print(link.makefile().readline())
    """
    reply = subprocess.check_output(
        [sys.executable, "-c", stranger, daemon.socket], user=NOBODY, group=NOBODY, cwd="/",
        extra_groups=[], input=line(id=1, method="job.submit", params={"argv": ["true"]}),
        timeout=DEADLINE)
    assert json.loads(reply)["error"]["data"]["reason"] == "denied"
    assert daemon.call("job.list")["jobs"] == []
