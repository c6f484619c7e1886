"""wait, logs, cancel and signal."""

import signal

from harness import DEADLINE, given_time, wait_for
from harness.crashing import one_worker


def test_wait_has_a_code_for_each_result(daemon, gate, poolctl):
    daemon.start({"pools": {"default": {"max_size": 2}}})
    poolctl("wait")
    good, bad = daemon.submit("true"), daemon.submit("exit 3", name="bad")
    poolctl("wait", good)
    assert f"job {bad} (bad) failed" in poolctl("wait", code=1).stderr
    assert poolctl.json("wait", code=1)["states"] == {"succeeded": 1, "failed": 1}
    poolctl("wait", "--name", "nobody")
    poolctl("wait", 99, code=66)
    poolctl("wait", "--exit-code", 99, code=125)
    assert "2 match" in poolctl("wait", "--exit-code", code=125).stderr

    held = daemon.submit(gate().argv)
    poolctl("wait", held, "--timeout", "20ms", code=124)
    poolctl("wait", held, "--timeout", "0", code=124)
    given_time(1, lambda: poolctl("wait", good, "--timeout", "0"))
    assert poolctl.json("wait", "--any", held, good)["first"] == good
    poolctl("wait", "--any", held, bad, code=1)
    poolctl("wait", "--any", "--exit-code", held, bad, code=3)


def test_wait_names_only_some_failures(daemon, poolctl):
    daemon.start()
    daemon.rpc.pipeline("job.submit", [{"argv": ["false"]}] * 25)
    lines = poolctl("wait", "1-1000", code=1).stderr.splitlines()
    assert lines[10:] == ["poolctl: 15 more did not succeed", "poolctl: 25 failed",
                          "poolctl: to retry: poolctl retry 1-25 --state unsuccessful"]


def test_wait_returns_when_its_job_is_evicted(daemon, gate, poolctl):
    daemon.start({"pools": {"default": {"max_size": 1, "queue_capacity": 1,
                                        "rejection": "discard-oldest"}}})
    daemon.submit(gate().argv)
    client = poolctl.spawn("wait", daemon.submit("true"))
    assert "job 2 was discarded" in poolctl("submit", "true").stderr
    assert "job 2 discarded" in client.communicate(timeout=DEADLINE)[1]
    assert client.returncode == 1


def test_logs(daemon, poolctl):
    daemon.start()
    daemon.run(r"printf 'a\nb\n\377\0'; echo e >&2")
    daemon.run('echo "try $POOLD_ATTEMPT"; false', retries=1, retry_delay=0.001, name="n\x1b")

    def logs(*words):
        done = poolctl("logs", *words, text=False)
        return done.stdout, done.stderr

    assert logs(1) == (b"a\nb\n\xff\0", b"e\n")
    assert logs(1, "--tail", 2) == (b"b\n\xff\0", b"e\n")
    assert logs(1, "--tail", 0) == (b"", b"")
    assert logs(2) == logs(2, "-f") == (b"try 2\n", b"")
    assert logs(2, "--attempt", 1) == logs(2, "-f", "--attempt", 1) == (b"try 1\n", b"")
    assert logs(2, 1, "--tag") == (b"1\ta\n1\tb\n1\t\xff\0\nn\\x1b\ttry 2\n", b"1\te\n")
    poolctl("logs", 2, "--attempt", 3, code=66)
    poolctl("logs", 9, code=66)


def test_logs_says_where_output_was_cut(daemon, poolctl):
    daemon.start()
    total = daemon.run(["seq", "200000"], max_output="100K")["output"]["stdout"]
    done = poolctl("logs", 1, code=1)
    assert len(done.stdout) == total["bytes"]
    assert f"{total['dropped']} bytes" in done.stderr and f"byte {total['cut_at']}" in done.stderr
    assert poolctl("logs", 1, "--tail", 1).stdout == "200000\n"


def test_following_a_queued_job_that_writes_only_to_stderr(daemon, gate, poolctl):
    daemon.start(one_worker())
    first, second = gate(), gate()
    daemon.submit(first.argv)
    job = daemon.submit(f"echo early >&2; {second.command}")
    assert poolctl("logs", job).stdout == ""
    client = poolctl.spawn("logs", "-f", job)
    first.release()
    assert client.stderr.readline() == "early\n"
    second.release(code=1)
    assert client.communicate(timeout=DEADLINE) == ("", "") and client.returncode == 0


def test_following_ends_with_its_reader(daemon, gate, poolctl):
    daemon.start()
    job = daemon.submit(f"echo up; {gate().command}")
    with poolctl.spawn("logs", "-f", job) as client:
        assert client.stdout.readline() == "up\n"
        client.stdout.close()
        assert client.wait(DEADLINE) == -signal.SIGPIPE
    assert daemon.job(job)["state"] == "running"


def test_cancel_by_selector(daemon, gate, poolctl):
    daemon.start(one_worker())
    held = gate()
    for name in "abbccc":
        daemon.submit(held.argv, name=name)
    assert poolctl.json("cancel", "5-9") == {"count": 2}
    assert "2 jobs" in poolctl("cancel", "-n", "b", "--state", "waiting,queued").stderr
    poolctl("cancel", 99, code=66)
    poolctl("cancel", "--pool", "nope", code=66)
    poolctl("cancel", "--state", "done", code=64)
    assert [job["id"] for job in poolctl.json("ls", "--state", "unfinished")] == [1, 4]
    assert poolctl.json("cancel", "--all") == {"count": 2}
    assert daemon.wait(1)["state"] == "cancelled"


def test_each_way_to_name_a_signal(daemon, poolctl):
    daemon.start()
    for words, number in [([], 15), (["HUP"], 1), (["-USR1"], 10), (["-9"], 9), (["sigint"], 2),
                          (["-s", "usr2"], 12), (["--signal=14"], 14)]:
        job = daemon.submit("echo up; exec sleep 60")
        wait_for(lambda: daemon.output(job))
        assert poolctl.json("signal", *words, job) == {"count": 1}
        assert daemon.wait(job)["signal"] == number
    job = daemon.submit("echo up; exec sleep 60")
    wait_for(lambda: daemon.output(job))
    poolctl("signal", "HUP", job, "INT", code=64)
    poolctl("signal", job, "USR1")
    assert daemon.wait(job)["signal"] == 10
    assert "no running job" in poolctl("signal", "--all").stderr


def test_a_state_ignores_case_and_underscores(daemon, poolctl):
    job = daemon.start().run(["sleep", "60"], timeout="10ms")
    assert [each["id"] for each in poolctl.json("ls", "--state", "TIMED_OUT")] == [job["id"]]
