"""What poolctl says of a job is enough to act on."""

import json

import pytest

TOKYO = {"TZ": "Asia/Tokyo"}


def test_why_gives_the_cause_of_a_failure_and_the_end_of_stderr(daemon, poolctl):
    daemon.start()
    daemon.run(r"echo out; seq 9 >&2; printf '\033[31mno space\033[0m\n' >&2; exit 3")
    assert poolctl("why", 1).stdout.splitlines()[1:7] == [
        "reason  it has ended as failed, with exit code 3", "stderr  6", *[
            f"        {line}" for line in (7, 8, 9, "no space")]]
    daemon.run("echo last words >&2; kill -SEGV $$", merge_output=True)
    why = poolctl.json("why", 2)
    assert "killed by SIGSEGV" in why["reason"] and why["stderr_tail"] == "last words\n"


def test_why_and_show_give_local_times(daemon, poolctl):
    daemon.start()
    daemon.submit(["true"], at="2099-01-01T00:00:00Z")
    assert "due at Thu 2099-01-01 09:00:00 JST" in poolctl("why", 1, env=TOKYO).stdout
    assert "due           2099-01-01 09:00:00\n" in poolctl("show", 1, env=TOKYO).stdout
    daemon.call("job.output", id=daemon.submit(["false"], retries=1, retry_delay="1h"), attempt=1,
                follow=True)
    assert " JST\n" in poolctl("show", 2, env=TOKYO).stdout


def test_ls_tells_apart_what_jobs_wait_for(daemon, poolctl):
    daemon.start()
    daemon.call("pool.pause", pool="default")
    daemon.call("batch.open", name="b", limit=1)
    for fields in {"hold": True}, {"delay": 999}, {"after": [1]}, {"batch": "b"}, {"batch": "b"}:
        daemon.submit(["true"], **fields)
    rows = [line.split() for line in poolctl("ls").stdout.splitlines()[1:]]
    assert [(row[1], row[5]) for row in rows] == [
        ("waiting", "held"), ("waiting", "delayed"), ("waiting", "dependent"), ("queued", "-"),
        ("waiting", "batch-limit")]
    assert [job["cause"] for job in poolctl.json("ls")] == [
        "held", "time", "dependency", None, "batch-limit"]
    poolctl("map", "--rate", "1/h", "echo", ":::", "a", "b", "c")
    assert poolctl("ls").stdout.splitlines()[-1].split()[5] == "batch-rate"


def test_wait_says_that_a_failure_is_older_than_it(daemon, poolctl):
    daemon.start().run(["false"])
    said = poolctl("wait", code=1).stderr
    assert "job 1 had ended before this wait began" in said and "--state unfinished" in said
    assert "before this wait" not in poolctl("wait", 1, code=1).stderr


def test_a_failed_hook_is_not_taken_for_the_jobs_failure(daemon, poolctl):
    daemon.start({"pools": {"a": {"hooks": {"after": "exit 7"}},
                            "b": {"hooks": {"before": "exit 7"}}}})
    hook = "the after hook failed with exit code 7"
    assert f"succeeded, but {hook}" in poolctl("run", "-pa", "true").stderr
    assert f"failed: exit code 3; {hook}" in poolctl("run", "-pa", "-c", "exit 3", code=3).stderr
    assert f"failed: exit code 3; {hook}" in poolctl("wait", 2, code=1).stderr
    assert "own command did not run" in poolctl("run", "-pb", "true", code=125).stderr


def test_retry_says_how_many_had_succeeded(daemon, poolctl):
    daemon.start()
    poolctl("map", "--wait", "-b", "b", "test", "a", "=", input="a\na\nb\n", code=1)
    assert "2 of them had succeeded" in poolctl("retry", "--batch", "b").stderr


@pytest.mark.parametrize("words, meant", [
    ("sumbit", "submit"), ("log", "logs"), ("stop", "cancel"), ("job", None), ("test", None),
    ("edit", None), ("config", None), ("pool add", None), ("ls --sta", None),
    ("submit --timout", "--timeout"), ("submit --time", "--timeout"), ("submit --mem", "--memory"),
    ("submit --mail", None), ("submit --user", None), ("map --tag", None), ("submit --ret", None),
    ("submit -p gpuu true", "gpu"), ("submit -p cpu true", None), ("submit -p x true", None),
])
def test_a_suggestion_is_right_or_absent(daemon, poolctl, words, meant):
    daemon.start({"pools": {"gpu": {}, "io": {}}})
    said = poolctl(*words.split(), code=None).stderr.replace('"', "'")
    assert f"did you mean '{meant}'" in said if meant else said and "did you mean" not in said


def test_a_key_of_another_tool_gets_the_right_suggestion(daemon):
    said = daemon.check({"pools": {"p": {"workers": 4}}, "schedules": {"s": {"cmd": "x"}}}).stderr
    assert 'did you mean "max_size"' in said and 'did you mean "command"' in said


def test_a_refusal_lists_the_pools_that_the_user_may_use(machine):
    said = machine.ctl("second", "submit", "true", code=77).stderr
    assert "but may use service or shared" in said
    assert "nor of any other" in machine.ctl("outsider", "submit", "true", code=77).stderr


def test_root_names_another_users_batch(machine, poolctl):
    machine.ctl("first", "map", "-p", "shared", "-b", "b", "--hold", "false", input="x\n")
    poolctl("map", "-b", "b", "true", input="x\n")
    assert [line.split()[0] for line in poolctl("batches").stdout.splitlines()[1:]] == [
        "first/b:1", "b:1"]
    poolctl("map", "-b", "next", "--after", "@first/b", "true", input="x\n")
    poolctl("release", "-b", "first/b")
    assert poolctl.json("wait", "-b", "first/b", code=1)["states"] == {"failed": 1}
    assert poolctl.json("wait", "-b", "next", code=1)["states"] == {"skipped": 1}
    poolctl("wait", "-b", "root/b")
    poolctl("wait", "-b", "second/b", code=66)
    poolctl("submit", "-b", "first/b", "true", code=64)


def test_check_verifies_users_and_groups(machine, daemon):
    checked = daemon.check({
        "pools": {"p": {"allow": ["first", "frist", "@team", "@taem", "team"],
                        "worker": {"user": "bilder"}}},
        "schedules": {"s": {"every": "1h", "user": "secnod", "argv": ["true"]}}})
    assert checked.returncode == 0
    assert {line.split("there is no ")[1] for line in checked.stderr.splitlines()} == {
        'user "frist"', 'group "taem"', 'user "team"; a group is written with @', 'user "bilder"',
        'user "secnod"'}


def test_an_empty_array_stands_for_no_parameters(daemon):
    client = daemon.start().connect()
    for number, params in enumerate([[], [1]]):
        request = {"jsonrpc": "2.0", "id": number, "method": "daemon.info", "params": params}
        client.socket.sendall(json.dumps(request).encode() + b"\n")
    assert client.result(0)["pid"] == daemon.pid
    assert "named parameters" in client.reply(1)["error"]["message"]
