"""poolctl shows what is so, all of it and no more, and reads all that it is given."""

import json
import os
import pwd
import shutil

import psutil
import pytest

from harness import DEADLINE, Poolctl, wait_for
from harness.terminal import on_terminal


def test_pool_show_has_the_settings_that_are_lists(daemon, poolctl):
    daemon.start({"pools": {"p": {"allow": ["root", "@root"]}}})
    assert "root @root\n" in poolctl("pool", "show", "p").stdout
    poolctl("pool", "set", "p", "--allow", "nobody")
    assert "nobody (override)\n" in poolctl("pool", "show", "p").stdout


@pytest.mark.parametrize("change", ["retry", "prune"])
def test_top_drops_a_failure_that_is_one_no_more(daemon, poolctl, folder, change):
    daemon.start()
    daemon.run("exit 1", name="lasting")
    job = daemon.run(["test", "-e", str(folder / "fixed")], name="passing")["id"]
    with on_terminal(poolctl, "top") as (_, text):
        def shows(*names):
            frames = [frame for frame in text().split("\x1b[H") if "q quit" in frame]
            return frames and {n for n in ("lasting", "passing") if n in frames[-1]} == set(names)

        wait_for(lambda: shows("lasting", "passing"))
        (folder / "fixed").touch()
        poolctl(change, job)
        wait_for(lambda: shows("lasting"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_ls_counts_only_the_users_own_jobs_as_left_out(daemon):
    daemon.folder.chmod(0o755)
    daemon.start({"pools": {"default": {"allow": ["nobody"]}}})
    daemon.submit_many([{"argv": ["true"]}] * 10, hold=True)
    poolctl = Poolctl(shutil.copy(daemon.build / "poolctl", daemon.folder), daemon.env, "/")
    nobody = pwd.getpwnam("nobody")
    identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    poolctl("map", "--hold", "true", input="x\n" * 27, **identity)
    with on_terminal(poolctl, "ls", **identity) as (_, text):
        wait_for(lambda: "not shown" in text())
        assert "poolctl: 2 more jobs not shown" in text()


def test_completion_has_every_page_of_names_and_the_pool_to_move_to(daemon, poolctl):
    daemon.start()
    daemon.rpc.pipeline("batch.open", [{"name": "old"}] * 500 + [{"name": "new"}])
    assert poolctl("__complete", "wait", "--batch", "n").stdout == "words\nnew:1\t\n"
    assert poolctl("__complete", "set", "--to-pool", "").stdout == "words\ndefault\t\n"


def test_a_line_of_json_holds_no_line_separator(daemon, poolctl):
    daemon.start()
    name = "a\u2028b\u2029c\x85d"
    lines = poolctl("show", daemon.submit(["true"], name=name), "--json").stdout.splitlines()
    assert [json.loads(line)["name"] for line in lines] == [name]


@pytest.mark.parametrize("words, given", [
    (["submit", "--stdin", "cat"], "late\n"),
    (["submit", "--file", "-"], '{"argv": ["echo", "late"]}'),
    (["map", "echo"], "late\n"),
])
def test_a_stdin_that_does_not_block_is_waited_for(daemon, poolctl, words, given):
    daemon.start()
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    client = poolctl.spawn(*words, stdin=reading)
    wait_for(lambda: psutil.Process(client.pid).status() in ("sleeping", "zombie"))
    os.write(writing, given.encode())
    os.close(writing)
    _, errors = client.communicate(timeout=DEADLINE)
    os.close(reading)
    assert client.returncode == 0, errors
    daemon.wait(1)
    assert daemon.output(1) == b"late\n"


def test_a_name_that_matches_nothing_is_pointed_out(daemon, poolctl):
    job = daemon.start().run("echo hi", name="build")["id"]
    assert poolctl("logs", "-n", "build").stderr == ""
    for words in (["logs", "-n", 5, job], ["wait", "-n", "bld"]):
        assert "no job matches --name" in poolctl(*words).stderr


def test_a_long_wait_for_the_daemon_is_announced_on_a_terminal(daemon, gate, poolctl):
    held = gate()
    daemon.start()
    with on_terminal(poolctl, "run", *held.argv) as (_, text):
        held.wait_started()
        daemon.kill()
        wait_for(lambda: "waiting for the daemon" in text())
        daemon.start()
