"""Completion, by pressing Tab in a real bash, zsh and fish."""

import os
import pty
import select
import subprocess

import pytest

from harness import ROOT, SELDOM, given_time, wait_for

SCRIPTS = ROOT / "client/completion"
# After so many seconds, poolctl stops asking the daemon and offers nothing.
PATIENCE = 2
# Ctrl-T writes out the line as it stands, and clears it.
SETUP = {
    "bash": f"""
        . /usr/share/bash-completion/bash_completion; . {SCRIPTS}/poolctl.bash
        dump() {{ printf '%s\\n' "$READLINE_LINE" >>lines; READLINE_LINE=; }}
        bind -x '"\\C-t": dump'
        PS1='ready> '
    """,
    "zsh": """
        fpath=($HOME/functions $fpath); autoload -U compinit; compinit -u -D
        dump() { print -r -- "$BUFFER" >>lines; BUFFER=; }
        zle -N dump; bindkey -e; bindkey '^T' dump
        PS1='ready> '
    """,
    "fish": f"""
        source {SCRIPTS}/poolctl.fish
        function dump; commandline >>lines; commandline ''; end
        bind \\ct dump
        function fish_prompt; echo 'ready> '; end
    """,
}
RC_FILES = {"bash": ".bashrc", "zsh": ".zshrc", "fish": "config/fish/config.fish"}


class Shell:
    def __init__(self, name, sandbox):
        folder = sandbox.folder
        for needed in "config/fish", "data/fish/generated_completions":
            (folder / needed).mkdir(parents=True)
        (folder / RC_FILES[name]).write_text(SETUP[name])
        (folder / "functions").mkdir()
        (folder / "functions/_poolctl").symlink_to(SCRIPTS / "poolctl.zsh")
        self.lines = folder / "lines"
        self.screen = b""
        self.terminal, side = pty.openpty()
        env = {**sandbox.env, "PATH": f"{sandbox.build}:/usr/bin:/bin", "TERM": "xterm",
               "XDG_CONFIG_HOME": f"{folder}/config", "XDG_DATA_HOME": f"{folder}/data"}
        self.process = subprocess.Popen(["setsid", "--ctty", name, "-i"], cwd=folder, env=env,
                                        stdin=side, stdout=side, stderr=side)
        os.close(side)
        wait_for(lambda: b"ready> " in self.read(), "the prompt")

    def read(self):
        while select.select([self.terminal], [], [], 0)[0]:
            self.screen += os.read(self.terminal, 65536)
        return self.screen

    def tab(self, typed):
        self.lines.write_text("")
        os.write(self.terminal, f"{typed}\t\x14".encode())
        return wait_for(lambda: self.read() and self.lines.read_text(), typed).strip()

    def expect(self, typed, added):
        def check():
            assert self.tab(typed) == typed + added

        given_time(PATIENCE, check)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(params=list(SETUP))
def shell(request, sandbox):
    opened = Shell(request.param, sandbox)
    yield opened
    print(opened.screen.decode(errors="replace"))
    opened.close()


def test_tab_completes_commands_flags_names_ids_and_the_jobs_own_line(shell, daemon, folder):
    daemon.start({"pools": {"build": {}},
                  "schedules": {"seldom": {"cron": SELDOM, "command": "true"}}})
    daemon.submit_many([{"argv": ["true"], "hold": True}] * 10)
    daemon.call("job.cancel", ids=[1])
    daemon.call("job.prune", ids=[1])
    daemon.call("batch.open", name="nightly")
    (folder / "input.txt").touch()
    for typed, added in [
        ("sub", "mit"),
        ("daem", "on"),
        ("pool pau", "se"),
        ("help daemon rel", "oad"),
        ("--json pool show bu", "ild"),
        ("pool set build --core-s", "ize"),
        ("pool set build --growth ea", "ger"),
        ("submit -p bu", "ild"),
        ("ls --pool=bu", "ild"),
        ("submit -b nig", "htly:1"),
        ("submit -b nightly:", "1"),
        ("logs 1", "0"),
        ("attach la", "st"),
        ("again 1 sha256s", "um"),
        ("submit --after 1,la", "st"),
        ("ls --state failed,timed", "-out"),
        ("ls --columns=id,subm", "itted"),
        ("ls --sort -prio", "rity"),
        ("set 1 --unset kill_", "grace"),
        ("pool rm bu", "ild"),
        ("daemon start --config inp", "ut.txt"),
        ("daemon start --config=inp", "ut.txt"),
        ("run -e K=V sha256s", "um"),
        ("run -e K=V -- cat inp", "ut.txt"),
        ("schedule pause se", "ldom"),
        ("schedule add other --every 1h sha256s", "um"),
        ("nonsense su", ""),
    ]:
        shell.expect(f"poolctl {typed}", added)


def test_only_jobs_that_suit_the_command_are_offered(poolctl, daemon):
    daemon.start()
    daemon.run("true")
    daemon.submit("true", hold=True)
    daemon.submit(["sleep", "99"])
    for command, ids in ("attach", {"3"}), ("release", {"2"}), ("logs", {"1", "2", "3"}):
        lines = poolctl("__complete", command, "").stdout.splitlines()[1:]
        assert {line.split("\t")[0] for line in lines} == ids | {"last"}


def test_the_text_of_jobs_is_never_evaluated(shell, daemon, folder):
    text = "$(touch made) `touch made` \x1b]0;title\x07 a:b\\"
    daemon.start()
    for _ in range(2):
        daemon.run(["true"], name=text)

    def list_jobs():
        shell.tab("poolctl show \t\t")
        shell.tab("poolctl --socket '$(touch made)' show ")
        assert shell.process.args[2] == "bash" or b"succeeded $(touch made)" in shell.screen

    given_time(PATIENCE, list_jobs)
    assert not (folder / "made").exists()
    assert b"\x1b]0;title" not in shell.screen


def test_every_command_and_flag_in_the_help_is_offered(poolctl):
    def offered(*words):
        lines = poolctl("__complete", *words).stdout.splitlines()
        return [line.split("\t")[0] for line in lines[1:]]

    for name in map(str.split, poolctl.commands()):
        assert offered(*name[:-1], "").count(name[-1]) == 1
        text = poolctl("help", *name).stdout
        flags = offered(*name, "--")
        assert "--help" in flags and all(flag in text for flag in flags)


def test_it_starts_no_daemon(poolctl, daemon):
    poolctl("__complete", "show", "", code=69, env={"POOLD_AUTOSTART": None, "POOLD_SOCKET": None})
    assert not daemon.state.exists()
