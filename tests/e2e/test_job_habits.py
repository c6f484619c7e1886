"""What people type for a job either does what they meant, or tells them at once why not."""

import json
import os
import pwd
import resource
import shlex
import subprocess
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness import DEADLINE, first_line

HOME = pwd.getpwuid(os.geteuid()).pw_dir
QUIET = {"POOLD_HINTS": "0"}
CALLER_RUNS = {"pools": {"c": {"max_size": 1, "queue": "direct", "rejection": "caller-runs"}}}
needs_dash = pytest.mark.skipif(not os.path.realpath("/bin/sh").endswith("/dash"),
                                reason="/bin/sh is not dash")


def shell(poolctl, daemon, script):
    return subprocess.run(["sh", "-c", script, str(poolctl.program)], env=daemon.env, text=True,
                          cwd=daemon.folder, stdin=subprocess.DEVNULL, capture_output=True,
                          timeout=DEADLINE, check=True)


def test_processes_that_were_ended_are_named(daemon, poolctl):
    daemon.start()
    ran = poolctl("run", "-c", "sleep 99 & echo started")
    assert ran.stdout == "started\n"
    for done in ran, poolctl("wait"), poolctl("wait", "--exit-code", 1), poolctl("ls"):
        assert "job 1 succeeded, but it left processes running" in done.stderr
        assert "ended: sleep (pid " in done.stderr
    assert poolctl("ls", env=QUIET).stderr == poolctl("wait", env=QUIET).stderr == ""


@needs_dash
def test_a_line_for_bash_is_warned_of_wherever_it_is_written(daemon, poolctl, folder):
    line = "true &>/dev/null"
    checked = daemon.check({"pools": {"p": {"hooks": {"after": line}}},
                            "schedules": {"s": {"every": "1h", "command": line}}})
    assert checked.returncode == 0 and checked.stderr.count("/bin/sh is dash") == 2
    daemon.start({})
    (folder / "jobs").write_text(json.dumps({"command": line}))
    for words in (["submit", "-c", line], ["submit", "sh", "-c", line],
                  ["submit", "--file", "jobs"],
                  ["pool", "set", "default", "--hooks-before", line],
                  ["schedule", "add", "s", "--replace", "--cron", "@yearly", "-c", line]):
        assert "dash here, which does not read &> as bash does" in poolctl(*words).stderr
        assert "dash" not in poolctl(*words, env=QUIET).stderr
    assert poolctl("submit", "-c", "echo '&>'").stderr == ""


def test_input_that_the_job_does_not_get_is_pointed_out(daemon, poolctl, folder):
    daemon.start()
    (folder / "words").write_text("b\na\n")
    for script in ('"$0" run sort <words', '"$0" submit sort <words >/dev/null',
                   '(cat words; : >sent) | (until [ -e sent ]; do :; done; exec "$0" run sort)'):
        done = shell(poolctl, daemon, script)
        assert done.stdout == "" and "--stdin" in done.stderr, script
    for script in ('while read -r w; do "$0" run echo "$w"; done <words',
                   'cat words | while read -r w; do "$0" run echo "$w"; done',
                   '"$0" run --stdin cat <words'):
        done = shell(poolctl, daemon, script)
        assert (done.stdout, done.stderr) == ("b\na\n", ""), script


def test_pwd_is_the_jobs_own(daemon, poolctl, gate, folder):
    daemon.start(CALLER_RUNS)
    (folder / "sub").mkdir()
    (folder / "link").symlink_to(".")
    env = {"PWD": str(folder / "link")}
    daemon.submit(gate().argv, pool="c")
    for pool in "default", "c":
        words = ["run", "-p", pool]
        assert poolctl(*words, "-C", "sub", "printenv", "PWD", env=env).stdout == f"{folder}/sub\n"
        assert poolctl(*words, "printenv", "PWD", env=env).stdout == f"{folder}/link\n"


def test_a_link_that_was_typed_is_followed_at_each_start(daemon, poolctl, folder):
    daemon.start()
    for release in "v1", "v2":
        (folder / release).mkdir()
    (folder / "current").symlink_to("v1")
    add = ["schedule", "add", "x", "--replace", "--cron", "@yearly"]
    inside = poolctl(*add, "true", cwd=folder / "current", env={"PWD": str(folder / "current")})
    assert f"will stay in {folder}/v1" in inside.stderr
    poolctl(*add, "-C", "./current/", "pwd", "-P")
    held = poolctl.submit("--hold", "-C", "current", "pwd", "-P")
    (folder / "current").unlink()
    (folder / "current").symlink_to("v2")
    poolctl("release", held)
    for job in held, int(poolctl("schedule", "run", "x").stdout):
        daemon.wait(job)
        assert daemon.output(job) == f"{folder}/v2\n".encode()


def test_jobs_get_the_limit_on_open_files_that_the_daemon_began_with(daemon, poolctl):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    daemon.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (2000, hard)))
    for _ in range(2):
        assert poolctl("run", "-c", "ulimit -n").stdout == "2000\n"
        poolctl("daemon", "restart")


def test_a_tilde_is_the_home_of_the_jobs_user(daemon, poolctl, gate, folder):
    schedule = {"cron": "@yearly", "cwd": "~/.", "argv": ["pwd", "-P"]}
    daemon.start({**CALLER_RUNS, "schedules": {"s": schedule}})
    daemon.submit(gate().argv, pool="c")
    (folder / "jobs").write_text(json.dumps({"cwd": "~/.", "argv": ["pwd", "-P"]}))
    for words in (["submit", "--file", "jobs"], ["schedule", "run", "s"],
                  ["submit", "--cwd=~", "pwd", "-P"], ["submit", "-pc", "--cwd=~/.", "pwd", "-P"]):
        job = int(poolctl(*words).stdout)
        daemon.wait(job)
        assert daemon.output(job).decode() == os.path.realpath(HOME) + "\n", words
    assert poolctl.json("--socket=~/poold.sock", "daemon", "status")["pid"] == daemon.pid


def test_what_only_a_shell_would_expand_is_warned_of(daemon):
    job = {"every": "1h", "argv": ["~/bin/x"], "env": {"PATH": "/opt/bin:$PATH"}}
    checked = daemon.check({"schedules": {"s": job, "t": {"every": "1h", "argv": ["ls -l"]}}})
    assert checked.returncode == 0
    for warning in "~ of ~/bin/x", "PATH is taken as written", "no program named 'ls -l'":
        assert warning in checked.stderr


def test_an_assignment_is_no_program(daemon, poolctl, folder):
    daemon.start()
    for words, code in (["submit"], 64), (["run"], 125), (["map"], 64), (
            ["schedule", "add", "s", "--every", "1h"], 64):
        assert "use -e NAME=VALUE" in poolctl(*words, "A=1", "./run", code=code).stderr
    refused = poolctl("submit", "--file", "-", input='{"argv": ["A=1", "./run"]}', code=64)
    assert "stdin:1: 'A=1' is not a program" in refused.stderr
    assert daemon.count() == 0


def test_a_missing_program_is_named_at_submit_with_what_cannot_be_seen(daemon, poolctl, folder):
    daemon.start()
    (folder / "my-script").touch(0o755)
    assert r"no program 'true\xe2\x80\x8e'" in poolctl("submit", "true\u200e").stderr
    assert r"true\xe2\x80\x8e: not found" in poolctl("run", "true\u200e", code=127).stderr
    assert "write ./my-script" in poolctl("submit", "my-script").stderr
    assert "no program" not in poolctl("submit", "--after", 1, "./built-by-then").stderr


@pytest.mark.parametrize("words, warning", [
    ("submit true --at 8pm", "--at goes to the job"),
    ("submit -c sort words", "this one uses none"),
    ("submit -c \"echo 'open\"", "never closed"),
    ("submit --after 1 true", "job 2 skipped"),
    ("submit ./poold.yaml", "that can be executed"),
    ("run --key k false", "the key names job 1"),
    ("wait 90-99", "nothing to wait for"),
    ("schedule add s --cron @yearly --cron @monthly true", "only the last counts"),
    ("schedule add s --cron @yearly -e CRON_TZ=UTC true", "`timezone` moves the times"),
    ("schedule add s --cron @yearly -c 'date \"+\\%F\"'", "needs no backslash"),
    ("schedule add s --cron @yearly touch '$(date +%F)'", "stays as it is"),
])
def test_other_slips_get_a_warning(daemon, poolctl, words, warning):
    daemon.start().run(["false"], key="k")
    assert warning in poolctl(*shlex.split(words), code=None).stderr


@pytest.mark.parametrize("words", ["submit --at 9am tomorrow true", "submit --after 1 2 true",
                                   "schedule add s --every 2 hours true"])
def test_a_value_that_lacks_its_quotes_is_refused(poolctl, words):
    assert "put that in quotes" in poolctl(*words.split(), code=64).stderr


@pytest.mark.parametrize("words", ["wait", "logs -f 1", "run --hold true", "map --output true"])
def test_a_wait_for_a_job_that_cannot_start_says_why(daemon, poolctl, words):
    daemon.start().submit(["true"], hold=True)
    daemon.call("pool.pause", pool="default")
    client = poolctl.spawn(*words.split(), stdin=subprocess.PIPE)
    client.stdin.write("a\n" if "map" in words else "")
    client.stdin.close()
    assert ("which is paused" if "map" in words else "it is held") in first_line(client.stderr)
    daemon.call("job.release", all=True)
    daemon.call("pool.resume", pool="default")
    assert client.wait(DEADLINE) == 0


def test_a_wait_names_the_held_job_behind_a_chain(daemon, poolctl):
    last = first = daemon.start().submit(["true"], hold=True)
    for _ in range(3):
        last = daemon.submit(["true"], after=[last])
    client = poolctl.spawn("wait", last)
    assert f"job {first} does not start" in first_line(client.stderr)
    daemon.call("job.release", all=True)
    assert client.wait(DEADLINE) == 0


@pytest.mark.parametrize("verb", ["run", "submit", "schedule add s --every 1h"])
def test_a_parameter_that_nothing_sets_is_pointed_out(daemon, poolctl, verb):
    daemon.start()
    assert "are empty in this line" in poolctl(*verb.split(), "-c", 'echo "out/$1"').stderr


def test_a_day_alone_is_its_midnight_and_the_reply_shows_it(daemon, poolctl):
    daemon.start()
    zone, env = ZoneInfo("Asia/Tokyo"), {"TZ": "Asia/Tokyo"}
    days = [datetime.now(zone)]
    done = poolctl("submit", "--at", "tomorrow", "true", env=env)
    filed = poolctl("submit", "--file", "-", input='{"argv":["true"],"at":"tomorrow"}', env=env)
    days.append(datetime.now(zone))
    midnights = [f"{day + timedelta(1):%F} 00:00:00" for day in days]
    assert any(f"{midnight} JST" in done.stderr for midnight in midnights)
    for job in done.stdout, filed.stdout:
        due = datetime.fromisoformat(daemon.job(int(job))["due_at"]).astimezone(zone)
        assert f"{due:%F %T}" in midnights


def test_a_cron_step_may_follow_a_single_value(daemon, poolctl):
    daemon.start()
    poolctl("schedule", "add", "s", "--cron", "10/20 3 1 1 *", "--timezone", "UTC", "true")
    times = daemon.call("schedule.next", name="s", count=3)["times"]
    assert sorted(time[11:16] for time in times) == ["03:10", "03:30", "03:50"]
