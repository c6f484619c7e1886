"""Habits from GNU parallel and xargs either work in map, or are refused or warned of at once."""

import fcntl
import pty
import shlex
import signal
import subprocess
import termios

import pytest

from harness import DEADLINE, first_line, wait_for
from harness.crashing import one_worker
from harness.terminal import on_terminal


@pytest.mark.parametrize("line", ['mv "$1" {.}.md', 'mv "$1" "{.}.md"',
                                  "mv \"$1\" '{/.}.md'"])
def test_a_placeholder_beside_a_parameter_is_refused_with_a_spelling(daemon, poolctl, folder, line):
    daemon.start()
    for name in "a b", "c'd":
        (folder / f"{name}.txt").write_text(name)
    items = "a b.txt\nc'd.txt\n"
    refused = poolctl("map", "--wait", "-c", line, input=items, code=64)
    assert daemon.count() == 0
    spelling = shlex.split(refused.stderr.split("follow the line: ")[1])
    assert poolctl("map", "--wait", *spelling, input=items).stderr == ""
    assert {path.name: path.read_text() for path in folder.glob("*.md")} == {
        "a b.md": "a b", "c'd.md": "c'd"}


@pytest.mark.parametrize("words, advice", [
    ("-c 'mv \"$1\" {}.bak'", "-c 'mv \"$1\" \"$1\".bak'"),
    ("-c 'sort \"$1\" >\"$2\"' {} {.}.out", "the item is $1 already"),
    ("-c 'mv \"$1\" \"$2\"' {.}.bak --dry-run", "options come before"),
    ("-c 'find . -name x; mv \"$1\" {}.bak'", "mv \"$1\" \"$1\".bak"),
    ("-c 'find . -exec rm -r {} +'", "{} is not the item"),
    ("sh -c 'rm -r \"out/$1\"'", "would be $0 for sh, and $1 empty"),
    ("bash -c 'rm -r \"out/$1\"' {}", "would be $0 for bash"),
    ("-c {}", "--commands"),
    ("-n 'a{%}' true", "only once it starts"),
    ("--header : echo", "leave out the colon"),
    ("--pipe --block 10M wc", "--block-size 10M"),
    ("--halt now,fail=1 true", "what follows fail="),
    ("--colsep '\\s+' echo", "not a regular expression"),
    ("--shell bash f", "--shell bash -c 'f \"$@\"'"),
    ("-N 2 -c 'cat \"$1\" >{#}'", "write one for $1 too\n"),
    ("-N 2 -c 'cat >{}.out'", "cannot be repeated"),
    ("::: true", "--commands"),
    ("--pipe --hold cat", "no --hold"),
    ("--tag echo", "only with --output"),
    ("echo :::: - -", "only one of the sources"),
    ("mv {} out/{1.}.md", "no placeholder {1.}"),
    ("mv {} {..}.md", "no placeholder {..}"),
    ("mv {} '{= s/a/b/ =}'", "no placeholder {= s/a/b/ =}"),
])
def test_what_would_destroy_files_is_refused(poolctl, words, advice):
    assert advice in poolctl("map", "--dry-run", *shlex.split(words), code=64).stderr


def test_an_input_of_the_wrong_shape_is_pointed_out(daemon, poolctl):
    daemon.start()
    assert "no items on stdin" in poolctl("map", "true").stderr
    assert "no NUL" in poolctl("map", "-0", "true", input="a\nb\n").stderr


def test_a_file_that_gets_only_the_batchs_name_is_pointed_out(daemon, poolctl, folder):
    daemon.start()
    with items_file(folder, 1) as items, (folder / "sums").open("w") as sums, on_terminal(
            poolctl, "map", "md5sum", stdin=items, stdout=sums) as (client, text):
        wait_for(lambda: "--output prints the output" in text())
        assert client.wait(DEADLINE) == 0


@pytest.mark.parametrize("words, warning", [
    ("-c 'find \"$1\" -exec ls {} +'", "{} stays as it is"),
    ("touch {1}", "{1} stays as it is"),
    ("touch out/{2}.png", "{2} stays as it is"),
    ("ssh host echo {}", "would run the item as code"),
    ("gzip {} --wait", "--wait goes to the job"),
    ("-c 'cp \"$1\" \"$2\"'", "a parameter past $1"),
    ("-c \"awk '{print \\$1}'\"", "does not use the item"),
    ("-c 'find {} -exec rm {} +'", "{} stays as it is"),
    ("--colsep , echo {2} ::: a, b,", "{2} is empty for job number 1"),
    ("timeout 5 ssh -t host wc", "would run the item as code"),
    ("-n 2 echo", "write -N 2"),
    ("--delay 0.5s echo", "--rate"),
    ("echo ::: a b :::+ c", "differ in length"),
    ("echo ::: a --wait", "--wait is taken for an item"),
    ("-c 'ssh host cat {}'", "would run the item as code"),
    ("-c 'touch {1}'", "{1} stays as it is"),
    ("sh -c 'echo {}'", "stays text with map -c 'echo \"$1\"'"),
    ("nice bash -ec 'cp {} {.}'", "bash -c 'cp \"$1\" \"$2\"' _ '{}' '{.}'"),
    ("perl -e 'print \"{}\"'", "would run the item as code"),
    ("sh -c 'rm \"$@\"' {}", "will be $0"),
    ("-c 'ls \"$1\" | parallel mv {} {.}'", "{} stays as it is"),
    ("-c 'go list -f \"{{.}}\" \"$1\"'", "{.} stays as it is"),
    ("find {} -exec rm {} ';'", "not what find finds"),
    ("-c gzip", "does not use the item"),
    ("gzip {} '>' {}.gz", "> is just an argument"),
])
def test_what_seldom_is_meant_gets_one_warning(poolctl, words, warning):
    command = ["map", "--dry-run", *shlex.split(words)]
    warned = poolctl(*command, input="a\nb\n")
    assert warning in warned.stderr and warned.stderr.count("\n") == 1
    quiet = poolctl(*command, input="a\nb\n", env={"POOLD_HINTS": "0"})
    assert (quiet.stdout, quiet.stderr) == (warned.stdout, "")


@pytest.mark.parametrize("words", [
    "grep -E a{1}", "sh -c {}", "sh -c 'echo {#} \"$1\"' _ {}", "-c 'echo \"$1\" ${#}'",
    "-c 'grep -E \"[0-9]{3}\" \"$1\"'", "cut -d '|' -f1", "echo a:::b",
    "-c 'for f; do wc \"$f\"; done'", "ssh -p 22 {} uptime", "-c 'echo \"${1//}\"'", "echo {1..3}",
    "sh -c 'cat \"$0\"'", "sh -c 'cat \"$1\"' {} {}", "parallel cp {} ::: a b",
    "-c 'cp \"$1\" \"${2:-.}\"'", "perl -pi -e 's{a}{..}' {}", "--delay 1h echo", "-n x2 echo",
    "python3 -mcProfile {}", "grep parallel ::: a",
    "--shell bash -c '[[ -s {} && $(wc -l <{}) -gt 0 ]]'", "-c 'vg map -f {}'",
    "-c 'ssh {} uptime'", "-c \"awk '{print \\$1}' {}\"", "-e F={} -c 'cat \"$F\"'",
])
def test_what_is_meant_gets_none(poolctl, words):
    assert poolctl("map", "--dry-run", *shlex.split(words), input="a\n").stderr == ""


def test_a_placeholder_that_comes_out_empty_is_pointed_out_once(poolctl):
    warned = poolctl("map", "--dry-run", "rm", "-r", "out/{/}", input="a\nb/\nc/\n")
    assert warned.stderr == "poolctl: warning: {/} is empty for the item b/\n"


def items_file(folder, count):
    (folder / "items").write_text("x\n" * count)
    return (folder / "items").open()


@pytest.mark.parametrize("flag", ["--wait", "--output"])
def test_ctrl_c_on_a_terminal_holds_what_has_not_started(daemon, poolctl, gate, folder, flag):
    daemon.start(one_worker())
    held = gate()
    other = daemon.submit(["true"], batch="b", delay=1000)
    with items_file(folder, 4) as items, on_terminal(
            poolctl, "map", flag, "-b", "b", "--append", *held.argv, stdin=items) as (client, text):
        held.wait_started()
        daemon.wait_pool(queued=3)
        client.send_signal(signal.SIGINT)
        assert client.wait(DEADLINE) == -signal.SIGINT
        wait_for(lambda: "to end them all: poolctl cancel 2-5" in text())
        assert "held 3 jobs" in text()
        release = text().split("to go on: poolctl ")[1].splitlines()[0]
    jobs = daemon.call("job.list")["jobs"]
    assert [(job["state"], job["held"]) for job in jobs] == [
        ("waiting", False), ("running", False), *[("waiting", True)] * 3]
    held.release(count=4)
    poolctl(*release.split())
    poolctl("wait", "2-5")
    assert daemon.job(other)["state"] == "waiting"


def test_ctrl_c_on_a_pipeline_speaks_to_the_terminal(daemon, poolctl, gate, folder):
    daemon.start(one_worker())
    held = gate()
    ours, theirs = pty.openpty()
    with items_file(folder, 3) as items, open(ours, "r+b", 0) as keys, open(theirs, "w") as tty:

        def take_terminal():
            fcntl.ioctl(tty, termios.TIOCSCTTY, 0)
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        client = poolctl.spawn("map", "--wait", "-b", "b", *held.argv, stdin=items,
                               stderr=subprocess.STDOUT, start_new_session=True,
                               preexec_fn=take_terminal)
        assert client.stdout.readline() == "b:1\n"
        client.stdout.close()
        held.wait_started()
        keys.write(b"\x03")
        assert client.wait(DEADLINE) == -signal.SIGINT
        print(file=tty, flush=True)  # or the echoed ^C could be a line that never ends
        assert b"held 2 jobs" in first_line(keys)
    daemon.wait_pool(waiting=2, running=1)


def test_ctrl_c_lets_in_no_job_that_waited_for_room(daemon, poolctl, gate, folder):
    daemon.start({"pools": {"default": {"max_size": 1, "queue_capacity": 2, "rejection": "block"}}})
    held = gate()
    with items_file(folder, 9) as items, on_terminal(poolctl, "map", "--wait", *held.argv,
                                                     stdin=items) as (client, _):
        daemon.wait_pool(blocked=1, queued=2)
        client.send_signal(signal.SIGINT)
        client.wait(DEADLINE)
    daemon.wait_pool(blocked=0, queued=0, waiting=2, running=1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_off_a_terminal_the_jobs_go_on_and_it_says_so(daemon, poolctl, gate, folder, number):
    daemon.start(one_worker())
    held = gate()
    with items_file(folder, 3) as items:
        client = poolctl.spawn("map", "--wait", "-b", "b", *held.argv, stdin=items,
                               start_new_session=True,
                               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert client.stdout.readline() == "b:1\n"
    client.send_signal(number)
    said = client.communicate(timeout=DEADLINE)[1]
    assert "go on; to end them: poolctl cancel --batch b:1" in said
    assert client.returncode == -number
    held.release(count=3)
    poolctl("wait", "-b", "b")


def test_a_reader_that_leaves_is_told_that_the_jobs_go_on(daemon, poolctl):
    daemon.start(one_worker())
    client = poolctl.spawn("map", "--output", "echo", stdin=subprocess.PIPE)
    client.stdout.close()
    client.stdin.write("a\n")
    client.stdin.close()
    assert "the jobs of batch echo:1 go on" in client.stderr.read()
    assert client.wait(DEADLINE) == -signal.SIGPIPE
