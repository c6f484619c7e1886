"""Waiting for batches, reading their output, and the commands that change jobs."""

import os
import pty
import select
import shlex

from harness import DEADLINE

TWO_POOLS = {"pools": {"default": {"max_size": 2}, "other": {"max_size": 1}}}


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([terminal], [], [], DEADLINE)[0], seen
        seen += os.read(terminal, 4096)
    return seen


def test_the_summary_names_the_failures_and_a_command_that_retries_them(daemon, poolctl, folder):
    daemon.start()
    (folder / "a").touch()
    error = poolctl("map", "--wait", "test", "-e", input="a\nb\n", code=1).stderr
    assert error.splitlines()[:2] == ["poolctl: job 2 (test -e b) failed: exit code 1",
                                      "poolctl: 1 succeeded, 1 failed"]
    assert "\x1b" not in error
    (folder / "b").touch()
    poolctl(*shlex.split(error.split("to retry: poolctl ")[1]))
    poolctl("wait", "--batch", "test")
    assert [job["attempt"] for job in poolctl.json("ls")] == [1, 2]


def test_a_terminal_gets_a_bar_that_is_erased(daemon, poolctl, gate):
    daemon.start()
    held = gate()
    for argv in (["true"], ["false"], held.argv):
        daemon.submit(argv, batch="b")
    ours, theirs = pty.openpty()
    client = poolctl.spawn("wait", "-b", "b", stderr=theirs, env={"TERM": "xterm"})
    read_until(ours, b"2/3 done, 1 failed, 1 running")
    held.release()
    assert b"\r\x1b[Kpoolctl: job 2 (false) failed" in read_until(ours, b"to retry")
    client.communicate(timeout=DEADLINE)
    assert client.returncode == 1
    os.close(ours)
    os.close(theirs)


def test_a_pruned_failure_still_fails_its_batch(daemon, poolctl):
    daemon.start()
    poolctl("map", "-b", "b", "--wait", "{}", input="true\nfalse\n", code=1)
    poolctl("prune", "--older-than", "1h")
    assert len(poolctl.json("ls")) == 2
    assert poolctl.json("prune", "-b", "b", "--state", "failed")["count"] == 1
    assert "1 succeeded, 1 failed (1 pruned)" in poolctl("wait", "-b", "b", code=1).stderr
    assert poolctl("batches", "b").stdout.splitlines()[1].split()[:8] == [
        "b:1", "failed", "2", "0", "0", "0", "1", "1"]
    assert poolctl("batch", "new", "b").stdout == "b:2\n"
    poolctl("wait", "-b", "b")
    poolctl("wait", "-b", "unknown", code=66)


def test_logs_of_many_jobs_are_grouped_in_order(daemon, poolctl):
    daemon.start()
    sizes = [100_000 if n % 30 == 1 else n for n in range(70)]
    poolctl("map", "--wait", "seq", input="".join(f"{size}\n" for size in sizes))
    expected = "".join(f"{n}\n" for size in sizes for n in range(1, size + 1))
    assert poolctl("logs", "-b", "seq").stdout == expected


def test_live_logs_are_whole_lines_from_whichever_job_runs(daemon, poolctl, gate):
    daemon.start(TWO_POOLS)
    held = gate()
    daemon.submit(f"printf half; ({held.command}); printf ' and half'", name="slow")
    poolctl("map", "--hold", "true", input="x\n" * 50)
    daemon.submit(["echo", "early"], name="last")
    client = poolctl.spawn("logs", "-f", "--tag", "--all")
    assert client.stdout.readline() == "last\tearly\n"
    held.release()
    assert client.stdout.readline() == "slow\thalf and half\n"
    poolctl("cancel", "-b", "true")
    assert client.communicate(timeout=DEADLINE) == ("", "") and client.returncode == 0


def test_hold_why_and_release(daemon, poolctl):
    daemon.start()
    poolctl("pool", "pause", "default")
    job = poolctl.submit("true")
    assert "held 1 job" in poolctl("hold", job).stderr
    poolctl("pool", "resume", "default")
    assert poolctl.json("why", job)["cause"] == "held" and "release" in poolctl("why", job).stdout
    poolctl("release", job)
    poolctl("wait", job)
    poolctl("hold", job, code=1)
    poolctl("hold", "--all")
    poolctl("hold", code=64)


def test_set_tells_the_filter_from_the_destination(daemon, poolctl):
    daemon.start(TWO_POOLS)
    job = poolctl.submit("--hold", "-n", "n", "true")
    for words, pool, priority in [
        ([job, "--pool", "other", "--priority", -1], "other", -1),
        (["-n", "n", "--pool", "default"], "default", -1),
        (["-n", "n", "--pool", "other", "--priority", 5], "default", -1),
        (["--pool", "default", "--priority", 5], "default", 5),
        (["--pool", "default", "--to-pool", "other"], "other", 5),
    ]:
        poolctl("set", *words)
        assert (daemon.job(job)["pool"], daemon.job(job)["priority"]) == (pool, priority), words
    poolctl("set", "--pool", "other", code=64)


def test_refusals_are_told(daemon, poolctl):
    daemon.start()
    needed, free = (daemon.run(["true"])["id"] for _ in range(2))
    dependant = poolctl.submit("--hold", "--after", needed, "true")
    assert ["after", str(needed)] in [row.split() for row in
                                      poolctl("show", dependant).stdout.splitlines()]
    assert "1 job was not pruned" in poolctl("prune", needed, free).stderr
    assert "1 job was not pruned" in poolctl("prune", "--all", code=1).stderr
