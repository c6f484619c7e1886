"""submit and run."""

import json
import os
import signal

import pytest

from harness import DEADLINE, wait_for
from harness.crashing import wait_gone


def full_pool(daemon, gate, rejection):
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct", "rejection": rejection}}})
    held = gate()
    daemon.submit(held.argv)
    held.wait_started()
    return held


def test_flags_reach_the_record(daemon, poolctl, folder):
    daemon.start({"pools": {"p": {}}})
    (folder / "sub").mkdir()
    words = ["-pp", "-n", "x y", "-C", "sub/../sub", "--umask", "027", "--merge-output",
             "--priority", "-3", "--timeout=1h30m", "--kill-grace", "250ms", "--max-output", "2M",
             "--retries", "2", "--retry-delay", "5", "--requeue=false", "--key", "k",
             "echo", "--json", "-p"]
    job = poolctl.submit(*words)
    expected = {"pool": "p", "name": "x y", "cwd": str(folder / "sub"), "umask": 0o27,
                "merge_output": True, "priority": -3, "timeout": 5400, "kill_grace": 0.25,
                "max_output": 2 << 20, "retries": 2, "retry_delay": 5, "requeue": False, "key": "k",
                "argv": ["echo", "--json", "-p"]}
    record = daemon.wait(job)
    assert {key: record[key] for key in expected} == expected
    again = json.loads(poolctl("--json", "submit", *words).stdout)
    assert (again["id"], again["existing"]) == (job, True)


def test_the_job_gets_the_callers_context_byte_for_byte(daemon, poolctl, folder):
    daemon.start()
    (folder / "real").mkdir()
    (folder / "link").symlink_to("real")
    line = 'umask; pwd; printf "%s|" "$ODD" "$SET" "$@"; cat; echo err >&2'
    done = poolctl("run", "-i", "-e", "SET=a=b", "-c", line, b"\xfe '\n", "", input=b"in\0\xff",
                   env={"ODD": "\udcff\n", "BAD\udcff": "1"}, cwd=folder / "link", umask=0o77,
                   text=False)
    assert done.stdout == b"0077\n%s/real\n\xff\n|a=b|\xfe '\n||in\0\xff" % bytes(folder)
    assert rb"BAD\xff" in done.stderr and done.stderr.endswith(b"err\n")


def test_clean_env_passes_only_what_is_named(daemon, poolctl):
    daemon.start()
    done = poolctl("run", "--clean-env", "-e", "KEPT", "-e", "UNSET", "env",
                   env={"KEPT": "1", "SECRET": "2"})
    assert "KEPT=1" in done.stdout.split() and "SECRET" not in done.stdout
    assert "UNSET" in done.stderr


def test_stdin_is_read_only_when_asked_for(daemon, poolctl):
    daemon.start()
    assert poolctl("run", "-i", "wc", "-c", input="x" * (1 << 20)).stdout == f"{1 << 20}\n"
    assert poolctl("run", "cat", input="unread").stdout == ""


def test_missing_directories(daemon, poolctl, folder):
    daemon.start()
    done = poolctl("submit", "--json", "-C", "nowhere", "true")
    assert "warning" in done.stderr
    assert str(folder / "nowhere") in daemon.wait(json.loads(done.stdout)["id"])["reason"]
    gone = folder / "gone"
    gone.mkdir()
    done = poolctl("submit", "true", cwd=gone, preexec_fn=gone.rmdir, code=64)
    assert "no longer exists" in done.stderr


def test_a_program_may_have_a_blank_in_its_name(daemon, poolctl, folder):
    daemon.start()
    (folder / "my tool").symlink_to("/bin/pwd")
    assert poolctl("run", "./my tool").stdout == f"{folder}\n"


def test_run_and_wait_exit_like_timeout(daemon, poolctl):
    daemon.start()
    for job, (words, code, message) in enumerate([
        (["true"], 0, ""),
        (["-c", "exit 3"], 3, ""),
        (["-c", "kill -USR1 $$"], 128 + signal.SIGUSR1, "USR1"),
        (["--timeout", "20ms", "sleep", "60"], 124, "timed-out"),
        (["/etc/passwd"], 126, "/etc/passwd"),
        (["no-such-program"], 127, "no-such-program"),
        (["-C", "/no/such/folder", "true"], 125, "/no/such/folder"),
    ], 1):
        for line in ["run", *words], ["wait", "--exit-code", job]:
            done = poolctl(*line, code=code)
            assert message in done.stderr if message else done.stderr == ""
    assert "nope" in poolctl("run", "-p", "nope", "true", code=125).stderr
    assert "nope" in poolctl("submit", "-p", "nope", "true", code=66).stderr


def test_run_follows_retries(daemon, poolctl):
    daemon.start()
    done = poolctl("run", "--retries", "5", "--retry-delay", "1ms",
                   "-c", 'echo "$POOLD_ATTEMPT"; [ "$POOLD_ATTEMPT" = 3 ]')
    assert done.stdout == "1\n2\n3\n"


@pytest.fixture(params=["worker", "caller"])
def place(request, daemon, gate):
    """Starts a daemon whose next job runs there, and returns the id that this job will have."""
    if request.param == "caller":
        full_pool(daemon, gate, "caller-runs")
        return 2
    daemon.start()
    return 1


def test_run_streams_and_reports_a_cut(place, poolctl):
    whole = "".join(f"{n}\n" for n in range(1, 200001))
    assert poolctl("run", "seq", "200000").stdout == whole
    done = poolctl("run", "--max-output", "100K", "seq", "200000", code=125)
    dropped = len(whole) - len(done.stdout)
    assert f"{dropped} bytes" in done.stderr and done.stdout.endswith("200000\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_cancels_run(place, daemon, poolctl, number):
    client = poolctl.spawn("run", "-c", "sleep 60 & trap 'echo bye; exit' TERM; echo up; wait",
                           preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert client.stdout.readline() == "up\n"
    client.send_signal(number)
    out, err = client.communicate(timeout=DEADLINE)
    assert (client.returncode, out) == (125, "bye\n") and number.name in err
    assert daemon.job(place)["state"] == "cancelled"


@pytest.mark.parametrize("line", ["echo y; sleep 60", "yes"])
def test_a_closed_stdout_cancels_run(place, daemon, poolctl, line):
    """The cap bounds what a caller has yet to hand to the daemon after the cancel."""
    with poolctl.spawn("run", "--max-output", "2M", "-c", line) as client:
        assert client.stdout.readline() == "y\n"
        client.stdout.close()
        assert client.wait(DEADLINE) == 125
    assert daemon.job(place)["state"] == "cancelled"


def test_a_signal_reaches_run_behind_a_stalled_reader(place, daemon, poolctl):
    with poolctl.spawn("run", "-c", "seq 500000; sleep 60") as client:
        assert client.stdout.readline() == "1\n"
        wait_for(lambda: "pipe_write" in open(f"/proc/{client.pid}/wchan").read())
        client.terminate()
        assert client.wait(DEADLINE) == 125
    assert daemon.job(place)["state"] == "cancelled"


def test_an_empty_directory_name_is_not_the_current_one(daemon, poolctl):
    daemon.start()
    assert "cwd: cannot be empty" in poolctl("submit", "-C", "", "true", code=64).stderr


def test_abort(daemon, gate, poolctl):
    full_pool(daemon, gate, "abort")
    assert poolctl("submit", "true", code=75).stdout == ""
    poolctl("run", "true", code=125)


def test_a_pool_that_is_shut_down_gives_75_whatever_its_policy(daemon, poolctl):
    policies = ("abort", "block", "discard", "discard-oldest", "caller-runs")
    daemon.start({"pools": {each: {"rejection": each, "queue_capacity": 1} for each in policies}})
    for pool in policies:
        daemon.call("pool.shutdown", pool=pool)
        refused = poolctl("submit", "-p", pool, "true", code=75)
        assert (refused.stdout, "shut down" in refused.stderr) == ("", True)
        poolctl("run", "-p", pool, "true", code=125)
        poolctl("map", "-p", pool, "true", input="a\n", code=75)
        poolctl("map", "--wait", "-p", pool, "true", input="a\n", code=75)
        poolctl("submit", "-p", pool, "--file", "-", input='{"argv": ["true"]}', code=75)
    assert daemon.call("job.submit", pool="discard", argv=["true"])["outcome"] == "discarded"


def test_discard_warns_beside_json(daemon, gate, poolctl):
    full_pool(daemon, gate, "discard")
    done = poolctl("submit", "--json", "true")
    assert json.loads(done.stdout)["outcome"] == "discarded" and "discarded" in done.stderr
    assert "discarded" in poolctl("run", "true", code=125).stderr


def test_block_waits_and_a_signal_leaves_no_job(daemon, gate, poolctl):
    held = full_pool(daemon, gate, "block")
    for command, status in ("submit", -signal.SIGTERM), ("run", 125):
        with poolctl.spawn(command, "true") as client:
            daemon.wait_pool(blocked=1)
            client.terminate()
            assert client.wait(DEADLINE) == status
        daemon.wait_pool(blocked=0)
    client = poolctl.spawn("submit", "true")
    daemon.wait_pool(blocked=1)
    held.release()
    assert client.communicate(timeout=DEADLINE)[0] == "2\n"
    assert len(poolctl.json("ls")) == 2


def test_submit_runs_the_job_itself(daemon, gate, poolctl):
    full_pool(daemon, gate, "caller-runs")
    mine = gate()
    line = f'echo "$POOLD_JOB_ID ${{POOLD_WORKER-none}} $(cat)"; echo err >&2; {mine.command}'
    reader, writer = os.pipe()
    os.write(writer, b"input")
    os.close(writer)
    client = poolctl.spawn("submit", "-i", "-c", line, env={"POOLD_WORKER": "9"}, stdin=reader)
    os.close(reader)
    assert client.stdout.readline() == "2\n"
    wait_for(lambda: daemon.output(2) == b"2 none input\n")
    mine.release(code=3)
    assert client.communicate(timeout=DEADLINE) == ("", "") and client.returncode == 0
    record = daemon.job(2)
    assert (record["state"], record["exit_code"], record["worker"]) == ("failed", 3, None)
    assert record["max_rss_bytes"] > 0 and daemon.output(2, "stderr") == b"err\n"


def test_a_callers_job_ends_like_any_other(daemon, gate, poolctl):
    full_pool(daemon, gate, "caller-runs")
    poolctl("run", "--timeout", "20ms", "sleep", "60", code=124)
    poolctl("run", "no-such-program", code=127)
    assert "HOME=" in poolctl("run", "--clean-env", "env").stdout
    assert "temporary file" in poolctl("run", "true", env={"TMPDIR": "/no/such"}, code=125).stderr
    client = poolctl.spawn("run", "-n", "mine", "-c",
                           "trap 'echo got' WINCH; echo up; while :; do sleep 60 & wait; done")
    assert client.stdout.readline() == "up\n"
    poolctl("signal", "WINCH", "-n", "mine")
    assert client.stdout.readline() == "got\n"
    poolctl("cancel", "-n", "mine")
    assert "cancelled" in client.communicate(timeout=DEADLINE)[1] and client.returncode == 125


def test_a_callers_job_is_retried_by_the_pool(daemon, gate, poolctl):
    held = full_pool(daemon, gate, "caller-runs")
    client = poolctl.spawn("run", "--retries", "1", "--retry-delay", "1ms",
                           "-c", 'echo "$POOLD_ATTEMPT"; [ "$POOLD_WORKER" ]')
    assert client.stdout.readline() == "1\n"
    held.release()
    assert client.communicate(timeout=DEADLINE)[0] == "2\n" and client.returncode == 0


def test_a_killed_caller_leaves_a_lost_job_and_no_process(daemon, gate, poolctl):
    full_pool(daemon, gate, "caller-runs")
    mine = gate()
    with poolctl.spawn("submit", *mine.argv) as client:
        pid = mine.wait_started()
        client.kill()
    assert daemon.wait(2)["state"] == "lost"
    wait_gone(pid)
