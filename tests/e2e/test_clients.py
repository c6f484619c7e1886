"""Clients that misbehave: the others are still served, and the daemon stays small and quiet."""

import contextlib
import json
import random
import resource
import select
import signal
import socket
import threading

import psutil
import pytest

from harness import DEADLINE, wait_for
from harness.processes import frozen, peak_bytes, wait_asleep

MIB = 1 << 20


def line(method, **params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return json.dumps(request).encode() + b"\n"


def with_descriptors(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def pour(client, data, most):
    """Sends data over and over, until the daemon stops taking it. Returns how much it took."""
    sent = 0
    with contextlib.suppress(ConnectionError):
        while sent < most and select.select([], [client.socket], [], 0.5)[1]:
            sent += client.socket.send(data[sent % len(data):])
    return sent


def assert_served(daemon):
    client = daemon.connect()
    job = client.call("job.submit", **daemon.params(["true"]))["id"]
    assert client.call("job.wait", id=job)["state"] == "succeeded"
    client.close()


@pytest.mark.parametrize("rest", [b"", b'{"half', line("job.wait", id=1) * 3000],
                         ids=["nothing", "half", "waits"])
def test_a_client_that_leaves_a_reply_unread_is_let_go(daemon, gate, rest):
    held = gate()
    daemon.start().submit(held.argv)
    held.wait_started()
    process = psutil.Process(daemon.pid)
    before = process.num_fds()
    client = daemon.connect()
    client.send("daemon.info")
    client.socket.recv(1, socket.MSG_PEEK)
    client.socket.sendall(rest)
    client.close()
    wait_for(lambda: process.num_fds() <= before, "the connection to be closed")
    wait_asleep(daemon.pid)


def test_what_a_client_sent_is_carried_out_though_it_never_read(daemon):
    client = daemon.start().connect()
    daemon.call("pool.pause", pool="default")
    client.socket.sendall(line("job.submit", argv=["true"]) * 5000)
    client.socket.recv(1, socket.MSG_PEEK)
    client.close()
    daemon.wait_pool(queued=5000)


def test_silent_and_slow_clients_hold_up_nobody(daemon):
    daemon.start()
    for _ in range(50):
        daemon.connect()
    slow = daemon.connect()
    for byte in line("daemon.info")[:-1]:
        slow.socket.sendall(bytes([byte]))
        daemon.call("daemon.info")
    assert_served(daemon)
    wait_asleep(daemon.pid)
    slow.socket.sendall(b"\n")
    assert slow.result(1)["pid"] == daemon.pid


@pytest.mark.build("release")
def test_a_client_that_does_not_read_is_paused_and_loses_no_reply(daemon):
    job = daemon.start().run(["true", "x" * 20000])["id"]
    client = daemon.connect()
    request = line("job.get", id=job).rjust(256)
    sent = pour(client, request * 100, 64 * MIB)
    assert sent < 2 * MIB
    assert_served(daemon)
    wait_asleep(daemon.pid)
    assert peak_bytes(daemon.pid) < 48 * MIB
    for _ in range(sent // len(request)):
        assert client.read()["result"]["id"] == job


@pytest.mark.build("release")
@pytest.mark.parametrize("data", [line("job.get", id=1) * 1000, b"x" * (4 * MIB)],
                         ids=["unread replies", "half requests"])
def test_many_connections_share_one_limit(daemon, data):
    daemon.start().run(["true", "x" * 100000])
    for _ in range(75):
        with contextlib.suppress(ConnectionError):
            daemon.connect().socket.sendall(data)
    wait_asleep(daemon.pid)
    assert "over the limit of 64MiB" in daemon.log_text()
    assert daemon.run(["true"])["state"] == "succeeded"
    # Without the shared limit, these would hold 600 and 300 MiB. The heap's gaps count here too.
    assert peak_bytes(daemon.pid) < 240 * MIB


@pytest.mark.build("release")
def test_large_replies_that_fall_due_together_are_not_all_made(daemon):
    daemon.start().call("pool.pause", pool="default")
    job = daemon.submit(["true", "x" * (3 * MIB)])
    clients = [daemon.connect() for _ in range(70)]
    clients[-1].call("daemon.info")
    with frozen(daemon.pid):
        for client in clients:
            client.send("job.get", id=job)
    wait_asleep(daemon.pid)
    assert peak_bytes(daemon.pid) < 160 * MIB


@pytest.mark.build("release")
@pytest.mark.parametrize("data", [
    b"x" * MIB, b"\n" * MIB, random.Random(1).randbytes(MIB), line("daemon.info") * 1000,
], ids=["one line", "empty lines", "garbage", "requests"])
def test_others_are_served_during_a_flood(daemon, data):
    flooder = daemon.start().connect().socket
    rounds = []

    def flood():
        with contextlib.suppress(OSError):
            while True:
                rounds.append(flooder.sendall(data))

    def drain():
        with contextlib.suppress(OSError):
            while flooder.recv(MIB):
                pass

    threads = [threading.Thread(target=work) for work in (flood, drain)]
    for thread in threads:
        thread.start()
    try:
        wait_for(lambda: len(rounds) > 5, "the flood to be under way")
        assert_served(daemon)
        assert all(thread.is_alive() for thread in threads)
    finally:
        flooder.shutdown(socket.SHUT_RDWR)
        for thread in threads:
            thread.join()
    assert peak_bytes(daemon.pid) < 48 * MIB


@pytest.mark.build("release")
@pytest.mark.parametrize("item", [b"{}", b"[]", b'""', b"0"])
def test_a_line_of_tiny_values_cannot_swell_the_daemon(daemon, item):
    client = daemon.start().connect()
    client.socket.sendall(b"[" + b",".join([item] * ((4 * MIB - 2) // (len(item) + 1))) + b"]\n")
    error = client.read()["error"]
    assert error["data"]["reason"] == "too-large" and "500000 values" in error["message"]
    assert peak_bytes(daemon.pid) < 48 * MIB


@pytest.mark.parametrize("method, params", [
    ("job.wait", {"id": 1}), ("job.await", {"ids": [1]}), ("pool.wait", {"pool": "p"}),
    ("job.output", {"id": 1, "follow": True}),
])
def test_too_many_waiters_are_refused_and_their_room_comes_back(daemon, method, params):
    daemon.start({"pools": {"p": {}}})
    daemon.call("pool.pause", pool="p")
    assert daemon.submit(["true"], pool="p") == 1
    daemon.call("pool.shutdown", pool="p")
    client = daemon.connect()
    while not select.select([client.socket], [], [], 0)[0]:
        client.socket.sendall(line(method, **params) * 500)
    error = client.read()["error"]
    assert error["data"]["reason"] == "too-large" and "32MiB" in error["message"]
    job = daemon.submit(["true"])
    daemon.wait_state(job, "succeeded")
    client.close()
    wait_asleep(daemon.pid)
    request = daemon.rpc.send(method, **params)
    assert not daemon.rpc.answered(request)
    daemon.call("job.cancel", ids=[1])
    daemon.rpc.result(request)


def test_too_many_connections_are_refused_by_name(daemon, poolctl):
    daemon.start(preexec_fn=with_descriptors(128))
    clients = [daemon.connect() for _ in range(60)]
    error = clients[-1].read()["error"]
    assert error["data"]["reason"] == "unavailable" and "48" in error["message"]
    assert "too many connections" in poolctl("ls", code=69).stderr
    assert daemon.run(["true"])["state"] == "succeeded"
    for client in clients:
        client.close()
    wait_asleep(daemon.pid)
    assert_served(daemon)


def test_a_client_that_comes_back_to_a_full_daemon_keeps_trying(daemon, poolctl, gate):
    held = gate()
    daemon.start(preexec_fn=with_descriptors(128))
    run = poolctl.spawn("run", *held.argv)
    held.wait_started()
    run.send_signal(signal.SIGSTOP)
    daemon.kill()
    daemon.start(preexec_fn=with_descriptors(128))
    clients = [daemon.connect() for _ in range(60)]
    assert "error" in clients[-1].read()
    process = psutil.Process(daemon.pid)
    wait_asleep(daemon.pid)
    woken = process.num_ctx_switches().voluntary
    run.send_signal(signal.SIGCONT)
    wait_for(lambda: process.num_ctx_switches().voluntary > woken + 3, "several refusals")
    for client in clients:
        client.close()
    held.release(code=3)
    assert (run.communicate(timeout=DEADLINE), run.returncode) == (("", ""), 3)


@pytest.mark.build("release")
def test_200_clients_at_once_with_1024_descriptors(daemon, poolctl):
    daemon.start({"daemon": {"sync": "periodic"}}, preexec_fn=with_descriptors(1024))
    daemon.call("pool.pause", pool="default")
    runs = [poolctl.spawn("run", "echo", number) for number in range(200)]
    daemon.wait_pool(queued=200)
    daemon.call("pool.resume", pool="default")
    assert [(*run.communicate(timeout=DEADLINE), run.returncode) for run in runs] == [
        (f"{number}\n", "", 0) for number in range(200)]
