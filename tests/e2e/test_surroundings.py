"""A job's env_file, cwd_optional and leftovers."""

import os

import psutil
import pytest

from harness import SELDOM, alive, wait_for
from harness.crashing import contents, kill, lines, wait_gone

SHOW = 'printf "%s|" "$A" "$B" "$C"'


def test_an_env_file_is_read_at_each_start_and_not_stored(daemon, poolctl, folder):
    daemon.start()
    poolctl("schedule", "add", "s", "--cron", SELDOM, "--env-file", "vars", "-e", "B=own", "-c",
            f"{SHOW} >seen", env={"A": "base", "C": "base"})
    for secret in ("first-secret", "second-secret"):
        (folder / "vars").write_text(f"A={secret}\nB=file\n")
        poolctl("wait", poolctl("schedule", "run", "s").stdout.strip())
        assert (folder / "seen").read_text() == f"{secret}|own|base|"
    assert not [name for name, data in contents(daemon.state).items() if b"-secret" in data]


@pytest.mark.parametrize("text, expected", [
    (b"A=1\nB=two words \nC=", "1|two words||"),
    (b"\xef\xbb\xbfA=1\r\n\r\n# B=no\r\n  export C = 3 # why\r\n", "1||3|"),
    (b"A='$(touch hit) \\'\nB=\"a \\\"b\\\" \\n\"\nC=x#y", '$(touch hit) \\|a "b" \\n|x#y|'),
    (b'A="one\r\ntwo" # end\nA2=x\nB=1\nB=2\n', "one\ntwo|2||"),
])
def test_an_env_file_as_people_write_it(daemon, folder, text, expected):
    (folder / "vars").write_bytes(text)
    assert daemon.output(daemon.start().run(SHOW, env_file="vars")["id"]).decode() == expected


@pytest.mark.parametrize("text, reason", [
    (None, "it cannot be read: No such file or directory"),
    (b"A=1\n\nhunter2\n", "line 3 is not NAME=VALUE"),
    (b"A='hunter2\nB=1\n", "line 1 opens a quote that is never closed"),
    (b"A='hunter'2\n", "line 1 goes on after its closing quote"),
    ("A=1\n".encode("utf-16"), "it has a NUL byte; save it as UTF-8"),
    (b"#" * (1 << 20) + b"\n", "it is past the limit of 1MiB"),
    (b"A=1\rB=2\r", "its lines end in CR alone; save it with Unix line ends"),
], ids=range(7))
def test_a_bad_env_file_fails_the_job_and_shows_no_secret(daemon, folder, text, reason):
    if text:
        (folder / "vars").write_bytes(text)
    record = daemon.start().run(["touch", "ran"], env_file="vars")
    assert (record["state"], record["reason"]) == ("failed", f"env_file vars: {reason}")
    assert not (folder / "ran").exists()


def test_an_optional_env_file_may_be_missing_or_untidy(daemon, folder):
    (folder / "vars").write_text("A=1\nnonsense\nB=2\n")
    job = daemon.start().run(SHOW, env_file=["-absent", "-vars"])["id"]
    assert daemon.output(job) == b"1|2||"


def test_a_job_that_waits_for_its_env_file_can_be_cancelled(daemon, folder):
    os.mkfifo(folder / "vars")
    job = daemon.start().submit(["touch", "ran"], env_file="vars")
    with open(folder / "vars", "w"):
        daemon.call("job.cancel", ids=[job])
        assert daemon.wait(job)["state"] == "cancelled"
    assert not (folder / "ran").exists()


def test_an_env_file_is_read_with_its_users_rights(machine):
    (machine.home("second") / "vars").write_text("A=theirs\n")
    (machine.home("first") / "vars").write_text("A=mine\n")
    words = ("run", "-p", "shared", "--env-file")
    assert machine.ctl("first", *words, "~/vars", "printenv", "A").stdout == "mine\n"
    refused = machine.ctl("first", *words, machine.home("second") / "vars", "env", code=125)
    assert "Permission denied" in refused.stderr and "theirs" not in refused.stdout


def test_an_optional_directory(daemon):
    job = daemon.start().run(["pwd"], cwd="/no/such/folder", cwd_optional=True)["id"]
    assert daemon.output(job) == b"/\n"


def test_wait_keeps_the_job_running_until_all_have_ended(daemon, gate):
    held = gate()
    daemon.start({"pools": {"default": {"max_size": 2}}})
    job = daemon.submit('(setsid sh -c "$1" &); exit 3', args=[held.command], leftovers="wait")
    held.wait_started()
    daemon.run("sleep 30 &")  # it takes as long as leftovers get under `kill`
    assert daemon.job(job)["state"] == "running"
    held.release()
    assert (daemon.wait(job)["exit_code"], daemon.job(job)["reason"]) == (3, None)


def test_a_timeout_covers_what_is_waited_for(daemon):
    record = daemon.start().run("sleep 30 & echo $!", leftovers="wait", timeout=0.3)
    assert record["state"] == "timed-out"
    wait_gone(*map(int, daemon.output(record["id"]).split()))


@pytest.mark.parametrize("runner", ["worker", "caller"])
def test_what_is_kept_lives_on_and_is_no_part_of_the_next_job(daemon, poolctl, folder, runner):
    daemon.start({"pools": {"default": {"max_size": 1}, "full": {
        "max_size": 1, "queue": "direct", "rejection": "caller-runs"}}})
    daemon.submit(["sleep", "30"], pool="full")
    os.mkfifo(folder / "go")
    # Told to go on, it prints more than a pipe holds, and leaves an orphan.
    line = "{ read -r _ <go; seq 100000; seq 9 >&2; (sleep 600 & echo $! >orphan); } & echo now"
    done = poolctl("run", "-p", "default" if runner == "worker" else "full", "--leftovers", "keep",
                   "-c", line)
    assert done.stdout == "now\n" and "it left processes running, which were kept" in done.stderr
    following = daemon.run("echo >go; until [ -s orphan ]; do sleep 0.01; done")
    assert (following["state"], following["reason"]) == ("succeeded", None)
    [orphan] = map(int, lines(folder / "orphan"))
    daemon.call("job.cancel", all=True)
    daemon.stop()
    assert alive(orphan) and "died" not in daemon.log_text()
    kill(psutil.Process(orphan))


def test_nothing_of_roots_stays_behind_for_what_a_user_keeps(machine):
    done = machine.ctl("first", "run", "-p", "shared", "--leftovers", "keep", "-c",
                       "sleep 600 & echo $!")
    kept = psutil.Process(int(done.stdout))
    pipe = os.readlink(f"/proc/{kept.pid}/fd/1")

    def readers():
        return [each.uids().real for each in psutil.Process().children(recursive=True)
                if each.name() == "cat" and os.readlink(f"/proc/{each.pid}/fd/0") == pipe]

    machine.daemon.stop()
    assert wait_for(readers) == [kept.uids().real]
    kill(kept)


def test_a_cancel_ends_even_what_would_be_kept(daemon, folder):
    job = daemon.start().submit("setsid sleep 600 & echo $! >orphan; wait", leftovers="keep")
    [orphan] = wait_for(lambda: lines(folder / "orphan"))
    daemon.call("job.cancel", ids=[job])
    wait_gone(int(orphan))
