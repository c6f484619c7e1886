"""What users have used and hold: `usage`, selectors by user and time, and fair retention."""

import json
import subprocess
from datetime import datetime

import pytest

from harness import ROOT, wait_for
from harness.manual import block

SHARED = {"default": {"max_size": 2, "allow": ["@team"]}}


def usage(daemon, *words):
    return json.loads(daemon.ctl("usage", "--json", *words).stdout)


def instant(job, key):
    return datetime.fromisoformat(job[key]).timestamp()


def kept(daemon, user):
    return [job["id"] for job in daemon.call("job.list", user=user)["jobs"]]


def test_usage_adds_up_attempts_and_outlives_a_prune_and_a_kill(machine, daemon):
    daemon.reload({"resources": {"gpus": 2}, "pools": SHARED})
    heavy = daemon.wait(machine.submit("first", "-n", "train", "--gpus", "2", "--memory", "512M",
                                       "-c", "head -c 20M /dev/zero | sha256sum"))
    machine.ctl("first", "run", "--retries", "1", "--retry-delay", "0", "-b", "set", "false",
                code=1)
    machine.ctl("second", "run", "true")
    machine.submit("second", "--hold", "true")
    [row] = usage(daemon, "--by", "name", "--name", "train")
    run = instant(heavy, "finished_at") - instant(heavy, "started_at")
    assert [row[key] for key in ("run_seconds", "gpu_seconds", "memory_gib_seconds", "cpu_seconds")
            ] == pytest.approx([run, 2 * run, run / 2, heavy["cpu_seconds"]], abs=0.002)
    asked = [[], ["--by", "pool"], ["--by", "name"], ["--user", "second"], ["--since", "1h"],
             ["--until", "1h ago"], ["--since", "now + 1m"]]
    before = [usage(daemon, *words) for words in asked]
    assert [(row["user"], row["jobs"], row["failures"]) for row in before[0]] == [
        ("first", 2, 1), ("second", 1, 0)]
    assert {row["name"] for row in before[2]} == {"train", "set", None}
    assert (before[4], before[5], before[6]) == (before[0], [], [])
    daemon.ctl("prune", "--all")
    daemon.kill()
    daemon.start()
    assert [usage(daemon, *words) for words in asked] == before
    assert json.loads(machine.ctl("second", "usage", "--json").stdout) == before[3]
    assert daemon.ctl("usage").stdout.splitlines()[1].split()[:3] == ["first", "2", "1"]


def test_a_report_during_a_prune_counts_each_job_once(daemon):
    daemon.start()
    daemon.submit_many([{"name": f"n{number % 300}"} for number in range(20_000)], argv=["true"],
                       hold=True)
    daemon.call("job.cancel", all=True)
    pruner = daemon.connect()
    request = pruner.send("job.prune", all=True)
    while not pruner.answered(request):
        assert daemon.call("usage.get")["usage"][0]["jobs"] == 20_000
    names = daemon.call("usage.get", by="name")["usage"]
    assert sum(row["jobs"] for row in names) == 20_000 and 100 < len(names) < 300


def test_jobs_are_selected_by_user_and_by_time(machine, daemon):
    daemon.reload({"pools": SHARED})
    held = machine.submit("first", "--hold", "-b", "theirs", "true")
    ended = daemon.wait(machine.submit("second", "sleep", "0.01"))

    def listed(*words):
        return [job["id"] for job in json.loads(daemon.ctl("ls", "--json", *words).stdout)]

    assert listed("--user", "first") == listed("--user", "61001", "-b", "theirs") == [held]
    assert listed("--since", ended["finished_at"]) == [ended["id"]]
    assert listed("--until", ended["finished_at"]) == [held]
    for past in ("2h", "3 days ago", "yesterday", "yesterday 9am", "2020-01-01"):
        assert (len(listed("--since", past)), listed("--until", past)) == (2, []), past
    assert "ambiguous" in daemon.ctl("ls", "--since", "1/2/2026", code=64).stderr
    assert "after" in daemon.ctl("ls", "--since", "1h", "--until", "2h", code=64).stderr
    daemon.ctl("ls", "--user", "frist", code=66)
    daemon.ctl("cancel", "--user", "first")
    assert daemon.job(held)["state"] == "cancelled"


def test_retain_jobs_takes_from_the_user_who_has_most(machine, daemon):
    daemon.reload({"daemon": {"retain_jobs": 10}, "pools": SHARED})
    few = [daemon.wait(machine.submit("second", "true"))["id"] for _ in range(3)]
    machine.ctl("first", "map", "--wait", "true", input="x\n" * 30)
    wait_for(lambda: daemon.count(all=True) == 10, "the excess to go")
    assert (kept(daemon, "second"), kept(daemon, "first")) == (few, list(range(27, 34)))


def test_retain_size_does_too_and_spares_jobs_with_no_output(machine, daemon):
    daemon.reload({"pools": SHARED})

    def write(user, size, *words):
        return daemon.wait(machine.submit(user, *words, "-c",
                                          f"head -c {size} /dev/zero; exit 1"))["id"]

    small, silent = write("second", "100K"), write("first", "0")
    write("first", "200K", "--retries", "1", "--retry-delay", "0")
    later = [write("first", "200K") for _ in range(2)]
    daemon.reload({"daemon": {"retain_size": "800K"}, "pools": SHARED})
    wait_for(lambda: kept(daemon, "first") == [silent, *later], "the oldest output to go")
    last = write("first", "350K")
    wait_for(lambda: kept(daemon, "first") == [silent, later[1], last], "the next to go")
    write("second", "900K")
    wait_for(lambda: kept(daemon, "second") == [small], "only the job that is too large to go")
    assert kept(daemon, "first") == [silent, later[1], last]


def test_jobs_that_a_user_keeps_by_a_dependant_push_out_no_others(machine, daemon):
    daemon.reload({"pools": SHARED})
    few = [daemon.wait(machine.submit("second", "true"))["id"] for _ in range(2)]
    machine.ctl("first", "map", "--wait", "-b", "kept", "true", input="x\n" * 8)
    machine.submit("first", "--hold", "--after", "@kept", "true")
    daemon.wait(machine.submit("first", "true"))
    daemon.reload({"daemon": {"retain_jobs": 6}, "pools": SHARED})
    wait_for(lambda: daemon.count(user="first") == 9, "the one job that can go")
    assert kept(daemon, "second") == few


def test_a_user_keeps_only_so_many_batches(machine, daemon):
    daemon.reload({"daemon": {"max_batches_per_user": 4}, "pools": SHARED})
    for name in "abcd":
        machine.ctl("first", "run", "-b", name, "true")
    for words in (["batch", "new", "e"], ["submit", "-b", "e", "true"]):
        assert "max_batches_per_user" in machine.ctl("first", *words, code=75).stderr
    machine.ctl("first", "run", "-b", "d", "true")
    machine.ctl("second", "batch", "new", "e")
    machine.ctl("first", "prune", "--all")
    machine.ctl("first", "batch", "new", "e")
    assert [batch["name"] for batch in machine.connect("first").call("batch.list")["batches"]] == [
        "c:1", "d:1", "e:1"]


def test_the_manuals_config_and_commands_work(machine, daemon, folder):
    page = (ROOT / "docs/sharing.md").read_text()
    daemon.reload(block(page, "yaml"))
    daemon.wait(machine.submit("first", "true"))
    machine.ctl("first", "submit", "--cpus", "9", "true", code=77)
    env = {**daemon.env, "PATH": f"{daemon.build}:/usr/bin:/bin"}
    done = subprocess.run(["sh", "-ec", block(page, "sh")], env=env, cwd=folder, check=True,
                          capture_output=True, text=True)
    assert "first" in done.stdout and len(list(folder.glob("poold-*/poold.db"))) == 1
