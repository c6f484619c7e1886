"""What a job gets, how it ends, and what is kept of it."""

import os
import signal
import sys

import psutil
import pytest

from harness import alive, given_time, wire
from harness.processes import peak_bytes, wait_status

ODD_NAMES = [b"two words", b"'single' \"double\"", b"line\nbreak", b"\xff\xfe latin \xe9",
             b"$(x) *", "snow \u2603".encode()]
TAIL = 64 << 10


@pytest.fixture
def daemon(daemon):
    return daemon.start({"pools": {"default": {"max_size": 1}}}, env={"DAEMON_ONLY": "1"})


def stdout_of(daemon, job, **fields):
    record = daemon.run(job, **fields)
    assert record["state"] == "succeeded", record
    return daemon.output(record["id"])


def test_arguments_directory_and_environment_are_byte_for_byte(daemon, poolctl, folder):
    for name in ODD_NAMES:
        cwd = os.path.join(bytes(folder), name)
        os.mkdir(cwd)
        job = poolctl.submit("--", "sh", "-c", r'printf "%s\0" "$1" "$2" "$ODD" "$(pwd -P)"', "sh",
                             name, "", cwd=cwd, env={"ODD": os.fsdecode(name)})
        daemon.wait(job)
        assert daemon.output(job).split(b"\0") == [name, b"", name, cwd, b""]


def test_a_job_has_its_callers_umask_and_nothing_of_the_daemons(daemon, poolctl):
    line = "umask; echo ${DAEMON_ONLY-unset}"
    assert poolctl("run", "-c", line, umask=0o077).stdout == "0077\nunset\n"
    assert stdout_of(daemon, line) == b"0022\nunset\n"


def test_a_job_inherits_no_descriptor_and_no_signal_setting(daemon):
    assert stdout_of(daemon, "ls /proc/$$/fd; :").split() == [b"0", b"1", b"2"]
    masks = stdout_of(daemon, ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]).split()[1::2]
    assert [int(mask, 16) for mask in masks] == [0, 0]


def test_a_job_is_told_where_it_runs(daemon):
    job = daemon.run("echo $POOLD_JOB_ID $POOLD_POOL $POOLD_WORKER $POOLD_ATTEMPT $POOLD_SOCKET $A"
                     " $B", base_env={"A": "base", "B": "base", "POOLD_JOB_ID": "0"},
                     env={"B": "own"})
    assert daemon.output(job["id"]).decode().split() == [
        str(job["id"]), "default", "1", "1", str(daemon.socket), "base", "own"]


def test_a_missing_directory_is_named(daemon, folder):
    job = daemon.run(["true"], cwd=str(folder / "gone"))
    assert job["state"] == "failed"
    assert str(folder / "gone") in job["reason"]


def test_a_program_is_found_on_the_jobs_path_or_named(daemon, folder):
    (folder / "tool").write_text("#!/bin/sh\necho found\n")
    for path, code in [("/bin", 127), (str(folder), 126)]:
        job = daemon.run(["tool"], env={"PATH": path})
        assert (job["state"], job["exit_code"]) == ("failed", code)
        assert "tool" in job["reason"]
    (folder / "tool").chmod(0o755)
    assert stdout_of(daemon, ["tool"], env={"PATH": str(folder)}) == b"found\n"


def test_stdin_is_given_whole_or_is_empty(daemon):
    data = bytes(range(256)) * 4096
    assert stdout_of(daemon, ["cat"], stdin=wire(data)) == data
    assert stdout_of(daemon, ["true"], stdin=wire(data)) == b""
    assert stdout_of(daemon, ["cat"]) == b""
    assert daemon.rpc.error("job.submit", argv=["cat"], stdin=wire(data + b"x")).reason == (
        "too-large")


def test_streams_are_apart_or_merged_in_order(daemon):
    line = "echo 1; echo 2 >&2; echo 3"
    job = daemon.run(line)["id"]
    assert (daemon.output(job), daemon.output(job, "stderr")) == (b"1\n3\n", b"2\n")
    assert stdout_of(daemon, line, merge_output=True) == b"1\n2\n3\n"


def test_past_the_cap_the_start_and_the_end_are_kept(daemon):
    whole = b"".join(b"%d\n" % number for number in range(1, 200001))
    job = daemon.run(["seq", "200000"], max_output="100K")
    total = job["output"]["stdout"]
    assert job["state"] == "succeeded"
    assert 0 < total["cut_at"] <= 100 << 10
    assert total["dropped"] == len(whole) - total["cut_at"] - TAIL
    assert daemon.output(job["id"]) == whole[:total["cut_at"]] + whole[-TAIL:]


@pytest.mark.build("release")
def test_a_gigabyte_of_output_leaves_memory_flat(daemon):
    daemon.run(["echo"])
    pids = [daemon.pid, daemon.pool()["worker_list"][0]["pid"]]
    before = [peak_bytes(pid) for pid in pids]
    job = daemon.run("dd if=/dev/zero bs=1M count=1024 status=none", max_output="32MiB")
    assert job["output"]["stdout"]["dropped"] >= (1 << 30) - (33 << 20)
    assert all(peak_bytes(pid) - old < 4 << 20 for pid, old in zip(pids, before))


def test_what_a_killed_job_printed_is_in_its_log(daemon):
    job = daemon.run("echo last words; kill -KILL $$")
    assert (job["state"], job["exit_code"], job["signal"]) == ("failed", None, signal.SIGKILL)
    assert daemon.output(job["id"]) == b"last words\n"


def test_cancel_runs_the_trap_of_a_grandchild_in_another_session(daemon, gate, folder):
    held = gate()
    job = daemon.submit('(setsid sh -c "$1" &); sleep 600', kill_grace="1h",
                        args=[f"trap 'echo >trapped; exit' TERM; {held.command}"])
    grandchild = held.wait_started()
    # A shell puts off a trap whose signal comes just before it blocks in `read`.
    wait_status(grandchild, psutil.STATUS_SLEEPING)
    assert daemon.call("job.cancel", ids=[job]) == {"count": 1}
    assert daemon.wait(job)["state"] == "cancelled"
    assert (folder / "trapped").exists()
    assert not alive(grandchild)


def test_after_the_grace_nothing_survives(daemon, gate):
    held = gate()
    job = daemon.submit("""trap '' TERM; (setsid sh -c "$1" &); sh -c "$1" """,
                        args=[held.command], kill_grace="50ms")
    held.wait_started(2)
    daemon.call("job.cancel", ids=[job])
    record = daemon.wait(job)
    assert (record["state"], record["signal"]) == ("cancelled", signal.SIGKILL)
    assert not any(map(alive, held.pids()))


def test_a_stopped_job_can_be_cancelled(daemon, gate):
    held = gate()
    job = daemon.submit(held.argv, kill_grace="1h")
    shell = held.wait_started()
    assert daemon.call("job.signal", ids=[job], signal="STOP") == {"count": 1}
    wait_status(shell, psutil.STATUS_STOPPED)
    daemon.call("job.cancel", ids=[job])
    assert daemon.wait(job)["state"] == "cancelled"


def test_what_outlives_the_main_process_gets_a_moment_and_is_then_ended(daemon):
    def late_output_is_kept():
        assert stdout_of(daemon, ["bash", "-c", "echo late > >(cat)"]) == b"late\n"

    given_time(1, late_output_is_kept)
    job = daemon.run("setsid sleep 600 & echo $!")
    assert job["state"] == "succeeded" and job["reason"]
    assert not alive(int(daemon.output(job["id"])))


def test_a_timeout_comes_from_the_job_or_else_the_pool(daemon):
    job = daemon.run(["sleep", "600"], timeout="50ms")
    assert (job["state"], job["signal"]) == ("timed-out", signal.SIGTERM)
    daemon.call("pool.update", pool="default", defaults={"timeout": "10ms"})
    assert daemon.run(["sleep", "600"])["state"] == "timed-out"
    assert daemon.run(["sleep", "0.1"], timeout=None)["state"] == "succeeded"


@pytest.mark.build("release")
def test_usage_counts_the_children_and_only_this_job(daemon):
    work = "import time\nheld = b'x' * (64 << 20)\nwhile time.process_time() < 0.2: pass"
    heavy = daemon.run('"$1" -c "$2"; true', args=[sys.executable, work])
    assert heavy["cpu_seconds"] >= 0.19
    assert 64 << 20 <= heavy["max_rss_bytes"] < 128 << 20
    light = daemon.run(["true"])
    assert light["cpu_seconds"] < 0.19
    assert light["max_rss_bytes"] < 16 << 20
    assert heavy["submitted_at"] <= heavy["started_at"] < heavy["finished_at"]
