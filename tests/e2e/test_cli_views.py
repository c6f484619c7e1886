"""ls, show and the pool commands: what they print, in a pipe and on a terminal."""

import contextlib
import fcntl
import json
import os
import pty
import re
import struct
import termios

from harness import DEADLINE

HOSTILE = "a\x1b]0;x\x07\x9b2J\x7f\u202e\nb"
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def on_terminal(poolctl, *words, columns=100, env=None):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    client = poolctl.spawn(*words, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    data = b""
    with contextlib.suppress(OSError):  # EIO is how a terminal ends
        while part := os.read(ours, 65536):
            data += part
    os.close(ours)
    assert client.wait(DEADLINE) == 0, data
    return data.decode().replace("\r\n", "\n")


def test_a_jobs_text_stays_text(daemon, poolctl):
    daemon.start()
    poolctl("submit", "-n", HOSTILE, "-C", HOSTILE, "-e", f"{HOSTILE}={HOSTILE}", "--key", HOSTILE,
            "--retries", 1, "--retry-delay", "1ms", "echo", HOSTILE, b"\xff")
    texts = [poolctl("wait", code=1).stderr]
    for words in ["ls"], ["show", 1, "--env"], ["ls", "--json"], ["show", 1, "--json"]:
        texts += [poolctl(*words).stdout, COLOUR.sub("", on_terminal(poolctl, *words, columns=200))]
    for text in texts:
        assert "]0;x" in text and text.replace("\n", "").isprintable(), text
    assert len(texts[1].splitlines()) == 2 and r"a\x1b]0;x" in texts[1]
    assert json.loads(texts[-1])["name"] == HOSTILE


def test_colour_and_width_on_a_terminal(daemon, poolctl):
    daemon.start()
    daemon.run(["echo", "é" * 300], name="n" * 200)
    for words in ["ls"], ["show", 1], ["pools"], ["pool", "show", "default"]:
        assert COLOUR.search(on_terminal(poolctl, *words))
        assert "\x1b" not in on_terminal(poolctl, *words, env={"NO_COLOR": "1"})
        assert "\x1b" not in poolctl(*words).stdout
    lines = COLOUR.sub("", on_terminal(poolctl, "ls", columns=80)).splitlines()
    assert len(lines) == 2 and max(map(len, lines)) <= 80 and "echo é" in lines[1]
    assert "é" * 300 in poolctl("ls").stdout


def test_a_cut_command_ends_in_an_ellipsis(daemon, poolctl):
    daemon.start()
    for word in "x" * 300, "漢" * 300, "short":
        daemon.run(["echo", word])
    for columns in 79, 80:
        text = COLOUR.sub("", on_terminal(poolctl, "ls", columns=columns))
        narrow, wide, whole = text.splitlines()[1:]
        assert narrow.endswith("x…") and len(narrow) == columns
        assert wide.endswith("漢…") and columns - 1 <= len(wide) + wide.count("漢") <= columns
        assert whole.endswith("echo short")


def test_ls_streams_all_but_spares_a_terminal(daemon, poolctl):
    daemon.start()
    assert poolctl.json("ls") == [] and poolctl("ls").stdout == ""
    daemon.call("pool.pause", pool="default")
    for _ in range(5):
        daemon.rpc.pipeline("job.submit", [{"argv": ["true"]}] * 500)
    daemon.call("job.cancel", ids=[[1, 100]])
    everything = list(range(1, 2501))

    def ids(text):
        return [int(number) for number in re.findall(r"^ *(\d+) ", COLOUR.sub("", text), re.M)]

    assert [job["id"] for job in poolctl.json("ls")] == everything
    table = poolctl("ls").stdout
    assert ids(table) == everything and table.count("STATE") == 1
    assert len({line.index("default") for line in table.splitlines()[1:]}) == 1
    for words in ["ls"], ["ls", "--pool", "default"]:
        brief = on_terminal(poolctl, *words)
        assert ids(brief) == list(range(86, 126)) and "2460 more jobs" in brief
    assert "60 more jobs" in on_terminal(poolctl, "ls", "--state", "cancelled")
    assert ids(on_terminal(poolctl, "ls", "--all")) == everything


def test_show(daemon, poolctl):
    daemon.start()
    poolctl("run", "--retries", 1, "--retry-delay", "1ms", "--timeout", "90s", "sh", "-c",
            "echo it\\'s; exit 3", env={"TOKEN": "hush"}, code=3)
    text = poolctl("show", 1).stdout
    for row in r"state +failed", r"exit code +3", r"timeout +1m30s", r"stdout +5B", r"2 +failed +3":
        assert re.search(row, text), text
    assert r"sh -c 'echo it\'\''s; exit 3'" in text
    assert poolctl.json("show", 1) == daemon.job(1)
    assert "hush" not in text + poolctl("ls", "--json").stdout
    assert "TOKEN=hush" in poolctl("show", 1, "--env").stdout
    poolctl("show", 2, code=66)


def test_a_full_or_closed_stdout_is_an_error(daemon, poolctl):
    daemon.start()
    daemon.run("echo hi")
    with open("/dev/full", "w") as full:
        for way in {"stdout": full}, {"preexec_fn": lambda: os.close(1)}:
            for words in (["ls"], ["ls", "--json"], ["show", 1], ["logs", 1], ["pools"], ["--help"],
                          ["submit", "true"]):
                assert "cannot" in poolctl(*words, code=74, **way).stderr
            poolctl("run", "echo", code=125, **way)


def test_pool_set_and_reset(daemon, poolctl):
    daemon.start({"pools": {"p": {"max_size": 1}}})
    pool = poolctl.json("pool", "set", "--prestart", "p", "--core-size", 2, "--max-size=3",
                        "--queue-capacity", 5, "--core-timeout", "false", "--worker-nice", 5,
                        "--defaults-timeout", "1h", "--rejection", "CallerRunsPolicy")
    assert (pool["prestart"], pool["core_timeout"], pool["core_size"]) == (True, False, 2)
    assert (pool["defaults"]["timeout"], pool["worker"]["nice"]) == (3600, 5)
    daemon.wait_pool("p", workers=2)
    text = poolctl("pool", "show", "p").stdout
    for row in r"defaults.timeout +1h \(override\)", r"keep_alive +1m\n", r"2 +\d+ +idle":
        assert re.search(row, text), text
    assert re.search(r"^p +running +2 \(2-3\) +0 +0/5 ", poolctl("pools").stdout, re.M)
    assert "warning" in poolctl("pool", "set", "p", "--queue-capacity", "none").stderr
    poolctl("pool", "set", "p", "--core-size", 9, code=64)
    assert poolctl.json("pool", "reset", "p")["max_size"] == 1
    assert sorted(pool["name"] for pool in poolctl.json("pools")) == ["default", "p"]
    poolctl("pool", "show", "nope", code=66)


def test_a_pools_life(daemon, gate, poolctl):
    daemon.start({"pools": {"p": {"max_size": 1}}})
    assert poolctl.json("pool", "prestart", "p")["workers"] == 1
    assert poolctl.json("pool", "pause", "p")["state"] == "paused"
    assert "running" in poolctl("pool", "resume", "p").stderr
    held = gate()
    daemon.submit(held.argv, pool="p")
    client = poolctl.spawn("pool", "shutdown", "p", "--wait", "--json")
    daemon.wait_pool("p", state="shutdown")
    poolctl("submit", "-p", "p", "true", code=75)
    held.release()
    assert json.loads(client.communicate(timeout=DEADLINE)[0])["state"] == "terminated"
    assert poolctl.json("pool", "start", "p")["state"] == "running"
    job = daemon.submit(held.argv, pool="p")
    poolctl("pool", "shutdown", "--now", "--wait", "p")
    assert daemon.job(job)["state"] == "cancelled"
