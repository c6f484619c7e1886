"""The command line itself: help, typos and bad values. None of it needs a daemon."""

import re
import shlex

import pytest

from harness import ROOT


def test_every_command_has_help_and_every_flag_is_documented(poolctl):
    manual = "".join((ROOT / f"docs/{page}.md").read_text()
                     for page in ("commands", "map", "hands-on"))
    names = poolctl.commands()
    assert {"submit", "pool set", "daemon reload"} <= set(names)
    for name in names:
        text = poolctl(*name.split(), "--help").stdout
        assert text == poolctl("help", *name.split()).stdout
        assert text.startswith(f"Usage: poolctl {name} ")
        assert f"poolctl {name}" in text.split("Examples:")[1]
        assert name in manual
        assert "--socket PATH" in text
        assert max(map(len, text.splitlines()[1:])) <= 80, name
        if name not in ("pool set", "pool add"):
            for flag in re.findall(r"^  (?:-\w, |    )(--[\w-]+)", text, re.M):
                assert flag in manual, f"{name} {flag}"


def test_the_help_fits_a_screen_and_names_every_command(poolctl):
    lines = poolctl("help").stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert [line.split()[0] for line in lines[2:6]] == ["submit", "run", "ls", "logs"]
    named = re.split(r",\s+|:\s+|\n *|  +", "\n".join(lines))
    assert set(poolctl.commands()) <= set(named)


def test_the_examples_are_good_usage(poolctl):
    tried = 0
    for name in poolctl.commands():
        for line in poolctl("help", *name.split()).stdout.split("Examples:")[1].splitlines():
            if line.startswith("  poolctl ") and "$(" not in line and name != "help":
                words = shlex.split(line.split(" | jq")[0])[1:]
                # --version is acted on only if all the rest parses.
                assert poolctl("--version", *words).stdout.startswith("poolctl "), line
                tried += 1
    assert tried > 25


def test_version_and_bare_families(poolctl):
    assert re.fullmatch(r"poolctl \d+\.\d+\.\d+\n", poolctl("--version").stdout)
    assert "Usage: poolctl COMMAND" in poolctl(code=64).stderr
    assert "pool shutdown" in poolctl("pool", code=64).stderr
    assert "daemon stop" in poolctl("daemon", "--help").stdout


@pytest.mark.parametrize("line, code, message", [
    ("sumbit true", 64, "did you mean 'submit'"),
    ("pool puase p", 64, "did you mean 'pause'"),
    ("help canel", 64, "did you mean 'cancel'"),
    ("submit --timout 1 true", 64, "did you mean '--timeout'"),
    ("pool set p --core 1", 64, "did you mean '--core-size'"),
    ("run --timout 1 true", 125, "did you mean '--timeout'"),
    ("schedule ls", 64, "did you mean 'schedules'"),
    ("kill 1", 64, "did you mean 'cancel'"),
    ("frobnicate", 64, "see 'poolctl --help'"),
    ("pool xy p", 64, "see 'poolctl pool --help'"),
    ("submit --retry 2 true", 64, "did you mean '--retries'"),
    ("map -P4 true", 64, "did you mean '--jobs'"),
    ("ls -P4", 64, "'-P4'; see --help"),
    ("wait @zip", 64, "use --batch"),
    ("schedule add --every 5m ./backup.sh", 64, "needs a name"),
    ("wait --bogus --exit-code 1", 125, "'--bogus'"),
    ("wait -Z", 64, "'-Z'"),
    ("submit --timeout", 64, "--timeout needs a value"),
    ("submit --timeout 10x true", 64, "10x"),
    ("submit --requeue=flase true", 64, "flase"),
    ("submit --stdin=x true", 64, "takes no value"),
    ("submit", 64, "needs a program"),
    ("submit 'echo hi'", 64, "-c"),
    ("run 'echo hi'", 125, "-c"),
    ("run --json true", 125, "--json"),
    ("show", 64, "needs ID"),
    ("show 1 2", 64, "'2'"),
    ("show 99999999999999999999", 64, "not a job id"),
    ("ls 9-3", 64, "'9-3'"),
    ("cancel 0", 64, "'0'"),
    ("cancel", 64, "--all"),
    ("cancel --all=false", 64, "--all"),
    ("signal HUP", 64, "--all"),
    ("signal -BOGUS 1", 64, "BOGUS"),
    ("signal -s INT HUP 1", 64, "one signal"),
    ("logs", 64, "--all"),
    ("pool set p", 64, "needs a setting"),
    ("pool show 'a b'", 64, "a b"),
    ("ls --socket /" + "x" * 200, 64, "too long"),
    ("ls", 69, "no daemon"),
    ("wait 1", 69, "no daemon"),
    ("daemon status", 69, "no daemon"),
    ("daemon stop", 69, "no daemon"),
    ("run true", 125, "no daemon"),
    ("wait --exit-code 1", 125, "no daemon"),
])
def test_refusals(poolctl, line, code, message):
    done = poolctl(*shlex.split(line), code=code)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_message_escapes_what_it_quotes(poolctl):
    assert r"\x1b[31m\xff" in poolctl(b"\x1b[31m\xff", code=64).stderr


def test_a_bad_reconnect_time_is_refused(poolctl):
    assert "POOLD_RECONNECT" in poolctl("ls", env={"POOLD_RECONNECT": "soon"}, code=64).stderr
