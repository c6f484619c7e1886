"""Large output, which crosses the socket as descriptors: job.open and job.share."""

import contextlib
import fcntl
import json
import mmap
import os
import random
import resource
import signal
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from harness import DEADLINE, wait_for
from harness.processes import wait_asleep

PART = 256 << 10
SHARED = 1 << 20
OUT = random.Random(1).randbytes(12 * PART + 7)
ERR = random.Random(2).randbytes(5 * PART + 3)
PRINT = "cat out; cat err >&2"
CALLER_RUNS = {"core_size": 1, "max_size": 1, "queue_capacity": 0, "rejection": "caller-runs"}


@pytest.fixture(autouse=True)
def data_files(folder):
    (folder / "out").write_bytes(OUT)
    (folder / "err").write_bytes(ERR)


def fill_pool(daemon, pool="default"):
    """Every later job of the pool is run by its caller."""
    daemon.call("pool.update", pool=pool, **CALLER_RUNS)
    daemon.wait_state(daemon.submit(["sleep", "1000"], pool=pool), "running")


def bytes_read(daemon):
    return int(Path(f"/proc/{daemon.pid}/io").read_text().split()[1])


def held(daemon):
    """The logs and the shared memory that the daemon has open or mapped."""
    names = Path(f"/proc/{daemon.pid}/maps").read_text().splitlines()
    for link in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(link))
    return [name for name in names if "/logs/" in name or "poold-output" in name]


def replies(client, count):
    """Each as its result, and the files that came with its last byte."""
    found, pending = [], b""
    while len(found) < count:
        data, fds, _, _ = socket.recv_fds(client.socket, 1 << 16, 8)
        assert data and (not fds or data.endswith(b"\n"))
        *lines, pending = (pending + data).split(b"\n")
        found += [(json.loads(line)["result"], []) for line in lines]
        for fd in fds:
            found[-1][1].append(open(fd, "rb"))
    return found


def share(client, job):
    client.send("job.share", id=job, stream="stdout")
    return replies(client, 1)[0]


def begin_own_job(daemon, client, **fields):
    return client.call("job.submit", **daemon.params(["true"], caller_can_run=True, **fields))["id"]


@contextlib.contextmanager
def proxy(daemon, change=lambda line: line):
    """Passes on bytes, and no descriptors. Yields the environment that leads poolctl to it."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as far, contextlib.suppress(ConnectionError):
                far.connect(str(daemon.socket))
                threading.Thread(target=self.pass_replies, args=(far,)).start()
                try:
                    for line in self.rfile:
                        far.sendall(change(line))
                finally:
                    far.shutdown(socket.SHUT_RDWR)

        def pass_replies(self, far):
            with contextlib.suppress(OSError):
                while data := far.recv(1 << 16):
                    self.request.sendall(data)

    path = str(daemon.folder / "proxy.sock")
    with socketserver.ThreadingUnixStreamServer(path, Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield {"POOLD_SOCKET": path}
        finally:
            server.shutdown()


def as_older_daemon(line):
    return line.replace(b'"job.open"', b'"job.later"').replace(b'"job.share"', b'"job.later"')


@pytest.mark.parametrize("words", [
    ["logs", 1], ["logs", "-f", 1], ["logs", "--tail", 10**6, 1], ["run", "--key=k", "-c", PRINT],
])
def test_large_output_is_read_from_the_files(daemon, poolctl, words):
    daemon.start().run(PRINT, key="k")
    before = bytes_read(daemon)
    done = poolctl(*words, text=False)
    assert done.stdout == OUT and done.stderr.endswith(ERR)
    searched = len(OUT + ERR) if "--tail" in words else 0
    assert bytes_read(daemon) - before < searched + 5 * PART
    assert held(daemon) == []


def test_map_prints_large_outputs_in_order(daemon, poolctl):
    daemon.start()
    done = poolctl("map", "--output", "cat", input=b"out\nerr\n" * 20, text=False)
    assert done.stdout == (OUT + ERR) * 20
    assert bytes_read(daemon) < 40 * 2 * PART


def test_followed_jobs_keep_their_tags_and_whole_lines(daemon, poolctl):
    daemon.start()
    jobs = [daemon.submit(["seq", str(first), "300000"]) for first in (1, 2, 3)]
    lines = poolctl("logs", "-f", "--tag", *jobs).stdout.splitlines()
    for job in jobs:
        assert [line for line in lines if line.startswith(f"{job}\t")] == [
            f"{job}\t{number}" for number in range(job, 300001)]


@pytest.mark.parametrize("words", [[], ["--tag"], ["--tail", 3000]])
def test_files_and_json_give_the_same_bytes_in_the_same_order(daemon, poolctl, words):
    job = daemon.start().run(PRINT)["id"]
    options = {"text": False, "stderr": subprocess.STDOUT}
    direct = poolctl("logs", *words, job, **options).stdout
    assert len(direct) > 4 * PART
    with proxy(daemon) as env:
        assert poolctl("logs", *words, job, env=env, **options).stdout == direct


@pytest.mark.parametrize("change", [lambda line: line, as_older_daemon], ids=["proxy", "older"])
def test_without_descriptors_output_goes_as_json(daemon, poolctl, change):
    fill_pool(daemon.start())
    with proxy(daemon, change) as env:
        job = poolctl.submit("-c", PRINT, env=env)
        done = poolctl("logs", job, env=env, text=False)
    assert (done.stdout, done.stderr) == (OUT, ERR)
    wait_for(lambda: not held(daemon), "the daemon to let go")


def test_a_client_with_room_for_one_file_of_two_reads_json(daemon, poolctl):
    job = daemon.start().run(PRINT)["id"]
    done = poolctl("logs", job, text=False,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (5, 5)))
    assert (done.stdout, done.stderr) == (OUT, ERR)


def test_open_passes_the_streams_that_have_bytes_for_reading_only(daemon):
    job = daemon.start().run("cat err >&2")["id"]
    client = daemon.connect()
    client.send("job.open", id=job, attempt=1)
    [(sizes, [log])] = replies(client, 1)
    with log:
        assert (sizes, log.read()) == ({"stdout": 0, "stderr": len(ERR)}, ERR)
        assert fcntl.fcntl(log, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
    client.send("job.open", id=daemon.run(["true"])["id"], attempt=1)
    assert replies(client, 1) == [({"stdout": 0, "stderr": 0}, [])]
    assert client.error("job.open", id=job, attempt=2).reason == "not-found"


def test_a_client_that_does_not_read_holds_no_descriptor_in_the_daemon(daemon):
    job = daemon.start().run(PRINT)["id"]
    slow, gone = daemon.connect(), daemon.connect()
    for client in (slow, gone):
        client.send("job.output", id=job)
        client.send_together("job.open", [{"id": job, "attempt": 1}] * 100)
    wait_asleep(daemon.pid)
    assert held(daemon) == []
    gone.close()
    (part, none), *opened = replies(slow, 101)
    assert part["more"] and none == []
    for _, (out, err) in opened:
        with out, err:
            assert (out.read(9), err.read(9)) == (OUT[:9], ERR[:9])
    wait_for(lambda: not held(daemon), "the daemon to let go")


def test_following_goes_on_across_a_restart(daemon, poolctl, gate):
    daemon.start()
    pause = gate()
    running = poolctl.spawn("run", "-c", f"cat out; ({pause.command}); cat err", text=False,
                            bufsize=0)
    first = b""
    while len(first) < 3 * PART:
        first += running.stdout.read(PART)
    daemon.kill()
    pause.release()
    daemon.start()
    assert first + running.communicate(timeout=DEADLINE)[0] == OUT + ERR
    assert running.returncode == 0


def test_a_signal_cancels_a_run_that_floods(daemon, poolctl):
    daemon.start()
    running = poolctl.spawn("run", "--max-output", "64MiB", "yes", text=False)
    assert len(running.stdout.read(4 * PART)) == 4 * PART
    running.send_signal(signal.SIGINT)
    running.communicate(timeout=DEADLINE)
    assert (running.returncode, daemon.job(1)["state"]) == (125, "cancelled")


def test_a_caller_hands_over_large_output_through_shared_memory(daemon, poolctl):
    fill_pool(daemon.start())
    before = bytes_read(daemon)
    done = poolctl("run", "-c", PRINT, text=False)
    assert bytes_read(daemon) - before < PART
    assert (done.stdout, done.stderr) == (OUT, ERR)
    assert (daemon.output(2), daemon.output(2, "stderr")) == (OUT, ERR)
    wait_for(lambda: not held(daemon), "the daemon to let go")


def test_a_caller_gets_new_memory_after_a_restart(daemon, poolctl, gate):
    fill_pool(daemon.start())
    pause = gate()
    caller = poolctl.spawn("submit", "-c", f"cat out; ({pause.command}); cat err")
    pause.wait_started()
    wait_for(lambda: daemon.output(2) == OUT, "the first half")
    daemon.kill()
    pause.release()
    daemon.start()
    caller.communicate(timeout=DEADLINE)
    assert caller.returncode == 0 and bytes_read(daemon) < len(ERR)
    assert daemon.output(2) == OUT + ERR


def test_another_user_has_both_for_their_own_job(machine, daemon, folder):
    fill_pool(daemon, "shared")
    before = bytes_read(daemon)
    job = machine.submit("first", "-p", "shared", "cat", folder / "out")
    assert machine.ctl("first", "logs", job, text=False).stdout == OUT
    assert bytes_read(daemon) - before < 2 * PART
    assert machine.connect("second").error("job.open", id=job, attempt=1).reason == "not-found"


def test_shared_memory_is_bound_by_the_rules_of_append(daemon):
    fill_pool(daemon.start())
    client = daemon.connect()
    job = begin_own_job(daemon, client, max_output=100)
    place = {"id": job, "stream": "stdout", "offset": 0}
    assert client.error("job.share", id=1, stream="stdout").reason == "invalid"
    assert client.error("job.append", **place, shared=5).reason == "invalid"
    result, [file] = share(client, job)
    with file, mmap.mmap(file.fileno(), result["size"]) as memory:
        assert len(memory) == SHARED
        with pytest.raises(PermissionError):
            os.ftruncate(file.fileno(), 0)
        memory[:5] = b"first"
        assert client.call("job.append", **place, shared=5) == {"offset": 5}
        memory[:5] = b"later"
        for wrong in ({}, {"shared": 5, "data": "x"}, {"shared": SHARED + 1},
                      {"shared": 5, "stream": "stderr"}):
            assert client.error("job.append", **{**place, **wrong}).reason == "invalid"
        assert daemon.rpc.error("job.append", **place, shared=5).reason == "invalid"
        assert client.error("job.append", **place, shared=SHARED).reason == "too-large"
        client.call("job.report", id=job, exit_code=0)
        assert client.error("job.append", **place, shared=5).reason == "invalid"
    assert daemon.output(job) == b"first"


def test_a_users_shared_memory_is_bounded(daemon):
    fill_pool(daemon.start())
    job = begin_own_job(daemon, daemon.rpc)
    clients = [daemon.connect() for _ in range(40)]
    files = [file for client in clients[:1] * 3 + clients for file in share(client, job)[1]]
    for file in files:
        file.close()
    assert (len(files), len(held(daemon))) == (3 + 31, 31)
    for client in clients:
        client.close()
    wait_for(lambda: not held(daemon), "the daemon to let go")
    daemon.call("job.report", id=job, exit_code=0)
