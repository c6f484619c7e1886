"""set, edit, again and last."""

import json
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import SELDOM, wait_for
from harness.manual import write_script
from harness.notices import wait_told

LARGE = "line\n" * 300_000


def spec(daemon, job):
    return daemon.call("job.spec", id=job)["spec"]


def stored(daemon, query):
    daemon.stop()
    with closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        return database.execute(query).fetchall()


def editing(daemon, line):
    """The environment in which this shell line is the editor."""
    write_script(daemon.folder / "editor", line)
    return {"EDITOR": shlex.quote(str(daemon.folder / "editor")), "TMPDIR": str(daemon.folder)}


def drafts(daemon):
    return list(daemon.folder.glob("poolctl-job-*"))


def test_every_field_can_be_set_and_is_kept(daemon):
    daemon.start({"pools": {"default": {}, "other": {}}, "resources": {"gpus": ["a"], "db": 1}})
    parents = [daemon.submit("true", hold=True) for _ in range(2)]
    job = daemon.submit(["false"], delay="1h")
    fields = {
        "command": "c", "args": ["a"], "pool": "other", "name": "n", "cwd": "/tmp", "umask": 63,
        "base_env": {"B": "1"}, "env": {"E": "2"}, "stdin": "in", "merge_output": True,
        "priority": 3, "timeout": 4, "kill_grace": 5, "max_output": 6, "retries": 7,
        "retry_delay": 8, "requeue": True, "key": "k", "batch": "b", "after": parents[:1],
        "after_any": parents[1:], "hold": True, "at": "2096-01-01T00:00:00.000Z", "cpus": 0.5,
        "memory": 1 << 20, "gpus": 1, "uses": {"db": 1}, "items": "i", "shell": "bash",
        "slot_mark": "%", "cwd_optional": True, "env_file": ["f"], "leftovers": "wait",
        "notify": "true", "mail": ["root"], "notify_on": ["missed"], "mail_on": ["missed"],
        "tty": True, "tty_rows": 9, "tty_columns": 10,
    }
    known = daemon.ctl("__complete", "set", "--unset", "").stdout.split()[1:]
    assert set(known) - set(fields) == {"argv", "delay", "upload"}
    assert daemon.call("job.set", ids=[job], set=fields)["count"] == 1
    daemon.kill()
    daemon.start()
    assert spec(daemon, job) == {**fields, "batch": "b:1"}
    daemon.call("job.set", ids=[job], set={"argv": ["pwd"]}, unset=list(fields))
    assert daemon.wait(job)["state"] == "succeeded"
    assert spec(daemon, job) == {"argv": ["pwd"], "pool": "default"}
    assert stored(daemon, "SELECT * FROM blobs") == []


def test_set_takes_a_command_variables_and_stdin(daemon, poolctl, folder):
    daemon.start({"pools": {"default": {"defaults": {"timeout": "1h"}}}})
    (folder / "sub").mkdir()
    job = poolctl.submit("--hold", "-e", "A=1", "-e", "B=2", "--timeout", "1s", "-i", "ehco",
                         input=LARGE)
    poolctl("set", job, "--", "last", "-n", "7")
    assert daemon.job(job)["argv"] == ["last", "-n", "7"]
    poolctl("set", "last", "-c", 'echo "$A$B$1 ${PWD##*/}"; cat', "-e", "B=3", "-C", "sub", "-i",
            "--unset", "timeout", "--hold=false", "--", "4", input="new")
    assert daemon.wait(job)["timeout"] == 3600 and daemon.output(job) == b"134 sub\nnew"
    wait_for(lambda: not list(daemon.state.glob("uploads/*")))


def test_with_ids_the_filters_are_new_values_unless_scripts_meant_them(daemon, poolctl):
    daemon.start()
    first, second = (daemon.submit("true", hold=True, name=name) for name in "ab")
    poolctl("set", "1-2", "--name", "a", "--priority", "5")
    poolctl("set", "--priority", "6", "--", second)
    assert "--to-name" in poolctl("set", first, "-n", "x", "--priority", "7", code=1).stderr
    poolctl("set", first, "--name", "c", "--batch", "d")
    poolctl("set", "--name", "b", "--to-name", "e", "--retries", "1")
    assert [(job["name"], job["priority"], job["batch"])
            for job in daemon.call("job.list")["jobs"]] == [("c", 5, "d:1"), ("e", 6, None)]


@pytest.mark.parametrize("changes, words", [
    ({"after": [3]}, "only on earlier jobs"), ({"after": [2]}, "only on earlier jobs"),
    ({"after_any": [99]}, "no job 99"), ({"key": "taken"}, "belongs to job 1"),
    ({"cwd": "relative"}, "absolute"), ({"args": ["x"]}, "only with command"),
    ({"batch": "gone:7"}, "no batch"), ({"upload": "none"}, "no upload"),
    ({"pool": "far", "tty": True}, "Slurm"), ({"after": ["1-600"]}, "limit"),
])
def test_a_change_that_is_refused_changes_nothing(daemon, changes, words):
    daemon.start({"pools": {"default": {}, "far": {"backend": "slurm"}}})
    daemon.submit("true", key="taken", hold=True)
    job = daemon.submit(["true"], after=[1], env={"A": "1"})
    daemon.submit("true", hold=True)
    before = spec(daemon, job)
    result = daemon.call("job.set", ids=[job], set={"name": "n", "env": {"B": "2"}, **changes})
    assert (result["count"], result["refused"]) == (0, 1) and words in result["reason"]
    assert spec(daemon, job) == before


def test_dependencies_and_times_can_be_changed(daemon, poolctl):
    daemon.start()
    first, second = (daemon.submit("true", hold=True) for _ in range(2))
    job = daemon.submit("true", after=[first], after_any=[second], delay="1h")
    poolctl("set", job, "--after", second, "--delay", "0")
    record = daemon.job(job)
    assert (record["after"], record["after_any"], record["due_at"]) == ([second], [], None)
    poolctl("cancel", first)
    poolctl("release", second)
    assert daemon.wait(job)["state"] == "succeeded"
    doomed = daemon.submit("true", hold=True)
    poolctl("set", doomed, "--after", first)
    assert daemon.wait(doomed)["state"] == "skipped"


def test_a_job_that_changes_its_batch_counts_for_the_new_one_alone(daemon, poolctl, folder):
    daemon.start()
    daemon.call("batch.open", name="old", notify="touch told")
    job = daemon.submit("true", batch="old", hold=True)
    daemon.run("true", batch="old")
    daemon.run("true", batch="new")
    after_old = daemon.submit("true", after=["@old"])
    after_new = daemon.submit("true", after=["@new"], hold=True)
    poolctl("set", job, "--batch", "new")
    assert daemon.wait(after_old)["state"] == "succeeded"
    wait_told(daemon)
    assert (folder / "told").exists()
    poolctl("release", after_new)
    assert daemon.job(after_new)["cause"] == "dependency"
    assert [each["total"] for each in daemon.call("batch.list")["batches"]] == [1, 2]
    poolctl("release", "--batch", "new")
    assert daemon.wait(after_new)["state"] == "succeeded"


def test_a_pools_notices_follow_a_job_out_of_its_batch(daemon, poolctl, folder):
    daemon.start({"pools": {"default": {"defaults": {"notify": "echo >>told"}}}})
    moved, loose = (daemon.submit("true", batch=name, hold=True) for name in "ab")
    poolctl("set", moved, "--batch", "c")
    poolctl("set", loose, "--unset", "batch")
    poolctl("release", "--all")
    daemon.call("job.await", ids=[moved, loose])
    wait_told(daemon)
    assert (folder / "told").read_text() == "\n\n"


def test_a_queued_job_runs_as_it_was_last_set(daemon, gate):
    daemon.start({"pools": {"default": {"max_size": 1}}})
    held = gate()
    daemon.submit_many([{"argv": ["true"]}] * 100 + [{"argv": held.argv}])
    jobs = daemon.submit_many([{"command": "echo old"}] * 40)
    held.wait_started()
    daemon.call("job.set", state=["queued"], set={"command": "echo new"})
    held.release()
    daemon.call("job.await", ids=jobs)
    assert set(map(daemon.output, jobs)) == {b"new\n"}


def test_edit_holds_the_job_meanwhile_and_changes_what_was_changed(daemon, poolctl, folder):
    daemon.start()
    daemon.call("pool.pause", pool="default")
    job = poolctl.submit("-n", "old", "--max-output", "1234567", "-e", "A=1", "-e", "B=2",
                         "--timeout", "90m", "-i", "-c", 'ehco "$A$B$OWN"; cat', input="input",
                         env={"OWN": "3"})
    env = editing(daemon, f"""cp "$1" shown; {poolctl.program} pool resume default
        sed -i -e s/ehco/echo/ -e /'"name"'/d -e 's/"A":"1",//' "$1" """)
    poolctl("edit", "last", env=env)
    shown = json.loads((folder / "shown").read_text())
    assert shown["timeout"] == "1h30m" and not {"base_env", "stdin", "hold"} & set(shown)
    record = daemon.wait(job)
    assert (record["name"], record["max_output"]) == (None, 1234567)
    assert daemon.output(job) == b"23\ninput" and not drafts(daemon)
    assert "again --edit" in poolctl("edit", job, env=env, code=1).stderr


@pytest.mark.parametrize("script, code, words", [
    ("s/1h/soon/", 64, "json:5: timeout"), ("s/,$//", 64, "not JSON"),
    ("s/default/none/", 66, "no pool"),
    ('s/"pool"/"after": [9], &/', 1, "no job 9"),
])
def test_a_text_that_is_refused_is_kept_to_go_on_with(daemon, poolctl, script, code, words):
    daemon.start()
    daemon.call("pool.pause", pool="default")
    job = daemon.submit("echo old", timeout="1h")
    before = spec(daemon, job)
    refusal = poolctl("edit", job, code=code,
                      env=editing(daemon, f"""sed -i -e s/old/new/ -e '{script}' "$1" """)).stderr
    kept = Path(re.search(rf"poolctl edit {job} --release --file (.*)", refusal)[1])
    assert words in refusal and "echo new" in kept.read_text()
    assert spec(daemon, job) == {**before, "hold": True} and "stays held" in refusal
    mend = """grep -q 'echo new' "$1" && echo '{"command": "echo new"}' >"$1" """
    poolctl("edit", job, "--release", "--file", kept, env=editing(daemon, mend))
    assert spec(daemon, job) == {"command": "echo new", "pool": "default"}


@pytest.mark.parametrize("line, code", [("true", 0), ("exit 3", 1), (': >"$1"', 1)])
def test_an_edit_that_is_given_up_leaves_nothing(daemon, poolctl, line, code):
    daemon.start()
    job = daemon.submit("true", delay="1h")
    assert "nothing was changed" in poolctl("edit", job, env=editing(daemon, line),
                                            code=code).stderr
    assert daemon.job(job)["cause"] == "time" and not drafts(daemon)


def test_edit_takes_a_text_as_windows_saves_it_and_a_running_jobs_timeout(daemon, poolctl):
    daemon.start()
    job = daemon.submit(["sleep", "99"], timeout="1h")
    poolctl("edit", job, env=editing(
        daemon, r"""sed -i -e '1s/^/\xef\xbb\xbf/' -e 's/$/\r/' -e s/1h/2h/ "$1" """))
    assert daemon.job(job)["timeout"] == 7200
    assert "is running" in poolctl("edit", job, env=editing(daemon, 'sed -i s/99/1/ "$1"'),
                                   code=1).stderr


@pytest.mark.parametrize("data", ["small", LARGE], ids=["small", "large"])
def test_again_has_all_of_the_job_but_its_place(daemon, poolctl, folder, data):
    daemon.start()
    (folder / "sub").mkdir()
    parent = daemon.run("true")["id"]
    job = poolctl.submit("-n", "n", "-b", "b", "--key", "k", "--after", parent, "-C", "sub", "-i",
                         "-e", "A=1", "--retries", "2", "-c", 'echo "$A$B$OWN ${PWD##*/}"; cat',
                         input=data, env={"OWN": "3"})
    daemon.wait(job)
    poolctl("prune", parent)
    copy = int(poolctl("again", job, "-e", "B=2", "--hold", env={"OWN": "not"}).stdout)
    poolctl("prune", job)
    daemon.restart()
    poolctl("release", copy)
    record = daemon.wait(copy)
    assert [record[key] for key in ("name", "retries", "batch", "key")] == ["n", 2, None, None]
    assert daemon.output(copy).decode() == f"123 sub\n{data}"
    other = poolctl.json("again", "last", "--unset", "stdin,name")["id"]
    assert daemon.wait(other)["name"] is None and daemon.output(other) == b"123 sub\n"


def test_again_takes_another_command_and_keeps_what_is_still_awaited(daemon, poolctl):
    daemon.start()
    parent = daemon.submit("true", hold=True)
    job = daemon.submit("ehco", after=[parent], delay="1h")
    copy = int(poolctl("again", job, "--timeout", "1m", "echo", "--timeout").stdout)
    edited = int(poolctl("again", "--edit", job, "-n", "n", env=editing(
        daemon, 'echo noise; sed -i s/ehco/echo/ "$1"')).stdout)
    assert [daemon.job(each)["cause"] for each in (copy, edited)] == ["dependency"] * 2
    assert daemon.job(copy)["argv"] == ["echo", "--timeout"]
    assert (daemon.job(edited)["command"], daemon.job(edited)["name"]) == ("echo", "n")
    assert not drafts(daemon)
    refusal = poolctl("again", "--edit", job, env=editing(daemon, 'sed -i s/default/none/ "$1"'),
                      code=66).stderr
    assert f"poolctl again {job} --file {drafts(daemon)[0]}" in refusal


def test_root_does_not_run_a_copy_of_a_users_job(machine, daemon):
    job = machine.submit("first", "-p", "shared", "id", "-u")
    assert "would run as you" in daemon.ctl("again", job, code=77).stderr
    copy = int(machine.ctl("first", "again", "last").stdout)
    assert daemon.wait(copy)["user"] == "first"


def test_set_is_no_way_round_a_ceiling(machine, daemon):
    daemon.call("pool.update", pool="solo", ceilings={"timeout": "1h", "max_output": "1M"})
    job = machine.submit("first", "-p", "solo", "--hold", "true")
    for words in ["--max-output", "2M"], ["--leftovers", "keep"], ["--timeout", "none"]:
        machine.ctl("first", "set", job, *words, code=77)
        machine.ctl("first", "again", job, *words, code=77)
    assert "kill_grace" in machine.ctl("first", "set", job, "--kill-grace", "1h", code=1).stderr
    machine.ctl("first", "set", job, "--unset", "timeout,max-output")
    assert (daemon.job(job)["timeout"], daemon.job(job)["max_output"]) == (3600, 1 << 20)


def test_last_goes_wherever_an_id_does(daemon, poolctl):
    daemon.start()
    assert "submitted none" in poolctl("show", "last", code=66).stderr
    first = poolctl.submit("echo", "one")
    assert poolctl("logs", "-f", "last").stdout == "one\n"
    second = poolctl.submit("--after", "last", "true")
    poolctl("submit", "--file", "-", input='{"argv": ["true"], "after": "last"}')
    poolctl("map", "--after-any", "1-last", "true", ":::", "a", "b")
    daemon.kill()
    daemon.start()
    assert [daemon.job(job)["after"] for job in (second, 3)] == [[first], [second]]
    assert poolctl.json("show", "last")["after_any"] == [1, 2, 3]
    assert poolctl.json("why", "last")["id"] == 5
    assert poolctl.json("wait", "4-last")["total"] == 2
    poolctl("prune", "last")
    assert "no job 5" in poolctl("cancel", "last", code=66).stderr


def test_last_is_neither_another_users_job_nor_a_schedules(machine, daemon):
    mine = machine.submit("first", "-p", "shared", "true")
    machine.submit("second", "-p", "shared", "true")
    machine.ctl("first", "schedule", "add", "s", "-p", "shared", "--every", "10ms", "true")
    wait_for(lambda: daemon.count(name="s"))
    assert machine.connect("first").call("job.last")["id"] == mine
    daemon.call("schedule.add", name="seldom", cron=SELDOM, command="true")
    run = daemon.call("schedule.run", name="seldom")["id"]
    assert daemon.call("job.last")["id"] == run
