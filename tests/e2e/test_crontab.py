"""schedule import, and docs/cron.md."""

import os
import pwd
import subprocess
from datetime import datetime

import psutil
import pytest
import yaml

from harness import DEADLINE, ROOT, SELDOM, alive, wait_for
from harness.crashing import fault, kill, lines
from harness.machine import UIDS
from harness.manual import block, blocks, write_script
from harness.notices import Inbox, wait_told

CRON = "/usr/sbin/cron"
ME = pwd.getpwuid(os.geteuid())
CLEAN = f"A=1\nMAILTO=ops\n{SELDOM} ./first%in\n\n# note\n@reboot ./second\n"


def load(poolctl, text, /, *flags, **options):
    return poolctl("schedule", "import", *flags, "-", input=text, **options)


def schedules(daemon):
    return {each["name"]: each for each in daemon.call("schedule.list")["schedules"]}


def run(daemon, name):
    job = daemon.wait(daemon.call("schedule.run", name=name)["id"])["id"]
    return daemon.output(job).decode()


def as_config(poolctl, text, *flags):
    done = load(poolctl, text if isinstance(text, bytes) else text.encode(), "--yaml", *flags,
                text=False)
    return yaml.safe_load(done.stdout)["schedules"]


# Each is a crontab's variables, and the end of a line that begins with PROBE.
CASES = [
    ("", ""),
    ("", r" # date +\%F \\ \\\\ \n x\ "),
    ("", "%first line%second"),
    ("", r" #\\%a\%b\\%c\d%%"),
    ("", " #%"),
    ("A = b c \t\nB='  x'\nC=\"\"\nD=$HOME/x ~ # no comment\n\"E F\"=a=b\nG=a\"b\"\n", ""),
    ("SHELL=/bin/bash\nPATH=/bin:/usr/bin\nTZ=Asia/Tokyo\n", "; [[ -n $BASH ]]"),
    ("HOME=/usr\nLOGNAME=other\nUSER=another\nSYSTEM=mine\n", ""),
]
PROBE = ("cat /proc/$$/cmdline >{0}.words; cat /proc/$$/environ >{0}.env; "
         "(pwd; umask; cat) >{0}.rest; touch {0}.done")


def probed(base):
    wait_for(base.with_suffix(".done").exists)
    words, env, rest = (base.with_suffix(end).read_text() for end in (".words", ".env", ".rest"))
    variables = dict(word.split("=", 1) for word in env.split("\0")[:-1])
    for path in base.parent.glob(f"{base.name}.*"):
        path.unlink()
    return words.split("\0")[:3], rest, variables


@pytest.mark.skipif(os.geteuid() != 0 or not os.path.exists(CRON), reason="needs root and cron")
def test_a_job_gets_what_debians_cron_gives_it(daemon, poolctl, folder):
    """Both run in a mount namespace, where cron sees none of the machine's crontabs."""
    (folder / "cron.d").mkdir()
    for number, (variables, ending) in enumerate(CASES):
        line = PROBE.format(folder / f"case{number}") + ending
        (folder / "cron.d" / f"case{number}").write_text(f"{variables}@reboot root {line}\n")
    (folder / "environment").write_text('SYSTEM="wide"\nPATH="/bin"\n# comment\n')
    private = ["unshare", "--mount", "sh", "-ec", """
        mount --bind "$0/cron.d" /etc/cron.d; mount --bind "$0/environment" /etc/environment
        mount --bind /dev/null /etc/crontab; mount -t tmpfs none /run
        mount -t tmpfs none /var/spool/cron; exec "$@"
    """, str(folder)]
    with subprocess.Popen([*private, CRON, "-f"], env={"PATH": "/usr/bin:/bin"}) as cron:
        try:
            expected = [probed(folder / f"case{number}") for number in range(len(CASES))]
        finally:
            cron.terminate()
    assert expected[0][2]["SYSTEM"] == "wide"
    daemon.argv[:0] = private
    daemon.start()
    added = poolctl.json("schedule", "import", "--with-users", *sorted(folder.glob("cron.d/*")))
    for number, (words, rest, variables) in enumerate(expected):
        assert run(daemon, added[number]["name"]) == ""
        *found, ours = probed(folder / f"case{number}")
        assert found == [words, rest]
        assert {name: value for name, value in ours.items()
                if not name.startswith("POOLD_")} == {"USER": "root", **variables}


def test_names_come_from_the_program_that_matters(poolctl):
    commands = {
        "backup": "/usr/local/bin/backup.sh --full >/dev/null 2>&1",
        "backup-2": "./backup.sh",
        "refresh": "cd /srv && nice -n 19 python3 refresh.py",
        "certbot": "test -x /usr/bin/certbot && perl -e 'sleep int(rand(9))' && certbot renew",
        "poll": "if [ -x /x/poll ]; then A=1 flock -n /run/lock timeout 5m \"$BIN\"/poll; fi",
        "sleep": "sleep 5",
        "cron": "日本",
        "x" * 58: "x" * 200,
    }
    config = as_config(poolctl, "".join(f"@daily {line}\n" for line in commands.values()))
    assert {name: each["command"] for name, each in config.items()} == commands


def test_cronies_additions(poolctl):
    config = as_config(poolctl, "CRON_TZ=Asia/Tokyo\nRANDOM_DELAY=20\nAT=example.org\n"
                       "MAILTO=$USER@${AT}, b\n-0~30 3 * * * -n one\nCRON_TZ=\nMAILTO=\n@daily two")
    assert {"cron": "0~30 3 * * *", "timezone": "Asia/Tokyo", "jitter": "20m", "command": "one",
            "mail": [f"{ME.pw_name}@example.org", "b"], "notify_on": ["failure"],
            }.items() <= config["one"].items()
    assert (config["two"]["mail"], "timezone" in config["two"]) == ([], False)


def test_cron_tz_moves_the_times_and_tz_does_not(daemon, poolctl):
    daemon.start(env={"TZ": "UTC"})
    text = "TZ=Asia/Tokyo\n0 9 * * * one\nCRON_TZ=Asia/Tokyo\n0 9 * * * two\n"
    assert "stdin:1: TZ is only a variable" in load(poolctl, text, "--dry-run").stderr
    found = poolctl.json("schedule", "import", "--dry-run", "-", input=text)
    assert [[datetime.fromisoformat(time).hour for time in each["times"]] for each in found] == [
        [9] * 3, [0] * 3]
    assert schedules(daemon) == {}


@pytest.mark.parametrize("text", [
    CLEAN.replace("\n", "\r\n").encode(), b"\xef\xbb\xbf" + CLEAN.encode(), CLEAN[:-1].encode(),
    CLEAN.replace(" ", " \t ").replace("\n", "\n  ").encode(),
], ids=["crlf", "bom", "no-last-newline", "blanks"])
def test_a_file_as_people_save_it(poolctl, text):
    assert as_config(poolctl, text) == as_config(poolctl, CLEAN)


@pytest.mark.parametrize("line, flags, message", [
    ("61 * * * * x", [], 'stdin:7: minute "61"'),
    ("* * * * x", [], 'stdin:7: day of week "x"'),
    ("@daily", [], "stdin:7: there is no command"),
    ("A='open", [], "stdin:7: the value of A begins with a quote"),
    ("MAILTO=Ops <a@b>\n@daily x", [], 'stdin:8: MAILTO: mail: "<a@b>" is not an address'),
    ("@daily root x", [], "add --with-users"),
    ("", ["--with-users"], "stdin:3: expected a user's name and a command"),
    ("a\rb", [], "carriage return"),
    ("\0", [], "NUL byte"),
    ("CRON_TZ=Mars/Base\n@daily x", [], "stdin:8: timezone"),
    ("@daily x\n" * 1000, [], "past the limit of one import"),
    ("0 0 3 * * * x", [], "six fields"),
    ("export A=1", [], "cron knows no `export`"),
], ids=range(13))
def test_one_mistake_and_nothing_is_imported(daemon, poolctl, line, flags, message):
    daemon.start()
    assert message in load(poolctl, f"{CLEAN}{line}\n", *flags, code=64).stderr
    assert schedules(daemon) == {}


def test_importing_again_doubles_nothing(daemon, poolctl, folder):
    def changes(text, *flags):
        found = poolctl.json("schedule", "import", *flags, "-", input=text)
        return [f"{each['name']} {each['change']}" for each in found]

    daemon.start()
    poolctl("schedule", "add", "sync", "--every", "99d", "--initial-delay", "99d", "true")
    first, second = "0 1 29 2 * sync a\n", "0 2 29 2 * sync b\n"
    assert changes(first + second) == ["sync-2 added", "sync-3 added"]
    poolctl("schedule", "pause", "sync-2")
    before = schedules(daemon)
    assert changes(second + first) == ["sync-3 unchanged", "sync-2 unchanged"]
    edited = "0 3 29 2 * sync c\n" + first.replace("1", "5") + second.replace("b", "B")
    assert "stdin:2: there is a schedule sync-2" in load(poolctl, edited, code=64).stderr
    assert schedules(daemon) == before
    assert changes(edited, "--replace") == ["sync-4 added", "sync-2 replaced", "sync-3 replaced"]
    assert changes(first, "--prefix", "s") == ["s-sync added"]


def test_importing_again_says_what_changes_and_what_is_left(daemon, poolctl, folder):
    def again(text, *flags, code=0):
        (folder / "tab").write_text(text)
        return poolctl("schedule", "import", *flags, "tab", code=code).stderr

    text = f"{SELDOM} ./backup\n@reboot ./bot\n"
    load(daemon.start().ctl, text, "--timeout", "1h")
    assert "changes" not in again(text, "--timeout", "1h")
    assert 'backup: this changes timeout from "1h" to ""' in again(text, code=64)
    again(text, "--replace")
    said = again(f"{SELDOM} ./mount && ./backup\n# @reboot ./bot\n", "--replace")
    assert 'command from "./backup" to "./mount && ./backup"' in said
    assert "schedule bot came from" in said and "schedule backup came" not in said
    assert list(schedules(daemon)) == ["backup", "bot"]


def test_a_notify_hears_of_failures_and_the_mail_stays_as_it_was(poolctl):
    [line] = as_config(poolctl, "@daily x", "--notify", "alert").values()
    assert (line["mail_on"], "notify_on" in line) == (["output"], False)


@pytest.mark.parametrize("text, flags, warning", [
    ("@daily stat -c %s x", [], "stdin:1: a bare % ends the command"),
    ("PATH=$PATH:/opt\n@daily x", [], "stdin:1: the value of PATH is taken as written"),
    ("MAILTO=\n@daily x", ["--notify-on", "failure"], "stdin:2: notify_on says only when"),
    ("@daily x", ["--notify", "me@example.org"], "for me@example.org use mail"),
])
def test_likely_mistakes_get_a_warning(poolctl, text, flags, warning):
    assert warning in load(poolctl, text, "--yaml", *flags).stderr


def test_the_config_that_it_prints_is_what_it_would_add(daemon, poolctl, folder):
    text = f"X=\"a: 'b' #\\\"\nno=\x1b\u2028é\n{SELDOM} echo \"$X\" \\%s\t*%yes%null\n"
    flags = ("--timeout", "90", "--umask", "027", "--max-output", "1234567", "-e", "Y=1",
             "--notify-on", "failure")
    load(daemon.start().ctl, text, *flags)
    added = daemon.call("job.get", id=daemon.call("schedule.run", name="echo")["id"], env=True)
    record = schedules(daemon)["echo"]
    (folder / "poold.d").mkdir()
    (folder / "poold.d/cron.yaml").write_text(load(poolctl, text, "--yaml", *flags).stdout)
    daemon.wait(added["id"])
    assert "replaces" in "".join(daemon.reload({})["warnings"])
    again = daemon.call("job.get", id=daemon.call("schedule.run", name="echo")["id"], env=True)
    for key in ("env", "command", "timeout", "umask", "max_output", "mail", "leftovers"):
        assert again[key] == added[key]
    assert schedules(daemon)["echo"]["missed"] == record["missed"] == "skip"


def test_output_is_mailed_as_cron_mails_it(daemon, poolctl, folder):
    inbox = Inbox(folder)
    daemon.start(env={"PATH": inbox.path})
    said = load(poolctl, f"{SELDOM} echo own\nMAILTO=ops@example.org\n{SELDOM} echo 1; echo 2 >&2\n"
                f'{SELDOM} false\nMAILTO=""\n{SELDOM} echo unwanted\n').stderr
    assert "do not overlap" in said and "missed runs" in said
    for name in schedules(daemon):
        run(daemon, name)
        wait_told(daemon)
    assert [(mail["To"], mail.get_content().split("\n\n")[1]) for mail in inbox.mails()] == [
        (ME.pw_name, "own\n"), ("ops@example.org", "1\n2\n")]


@pytest.mark.build("faults")
def test_reboot_runs_once_a_boot_and_its_session_lives_on(daemon, poolctl, folder):
    load(daemon.start().ctl, f"@reboot setsid sleep 600 & echo $! >>{folder}/bot\n")
    daemon.restart()
    daemon.kill()
    assert daemon.start().count(all=True) == 0
    daemon.stop()
    rebooted = fault(daemon, "same-boot:1:fail")
    assert daemon.start(env=rebooted).wait(1)["state"] == "succeeded"
    daemon.kill()
    daemon.start(env=rebooted).stop()
    assert daemon.start(env=rebooted).count(all=True) == 1
    [bot] = map(int, lines(folder / "bot"))
    assert alive(bot)
    kill(psutil.Process(bot))


def test_lines_run_as_their_users_even_with_no_home(machine, daemon, poolctl, folder):
    machine.home("second").rmdir()
    (folder / "tool").write_text("MAILTO=\n" + "".join(
        f"{SELDOM} {user} echo $(id -u) $LOGNAME $PWD\n" for user in ("first", "second", "ghost")))
    (folder / "tool.dpkg-old").write_text("nonsense")
    done = poolctl("schedule", "import", "--with-users", "tool", "tool.dpkg-old")
    assert 'tool:4: there is no user "ghost"' in done.stderr
    assert run(daemon, "tool-echo") == f"{UIDS['first']} first {machine.home('first')}\n"
    assert run(daemon, "tool-echo-2") == f"{UIDS['second']} second /\n"


def test_a_user_imports_only_lines_of_their_own(machine, daemon):
    words = ("schedule", "import", "-p", "shared", "--mail", "")
    machine.ctl("first", *words, "--with-users", "-", input=f"{SELDOM} root id\n", code=77)
    machine.ctl("first", *words, "-", input=f"{SELDOM} id -u\n")
    machine.ctl("second", "schedule", "show", "first/id", code=66)
    assert run(daemon, "first/id") == f"{UIDS['first']}\n"


def test_the_manual_page(daemon, poolctl, folder):
    page = (ROOT / "docs/cron.md").read_text()
    inbox = Inbox(folder)
    (folder / "tab").write_text(f"HOME={folder}\n" + block(page, "crontab"))
    write_script(folder / "crontab",
                 f'case $1 in -l) cat {folder}/tab;; -r) rm {folder}/tab;; esac')
    write_script(folder / "backup.sh", 'echo "saved $1"')
    (folder / "cron.d").mkdir()
    (folder / "cron.d/tool").write_text(f"MAILTO=\n{SELDOM} {ME.pw_name} echo $POOLD_POOL\n")
    script = "".join(blocks(page, "sh")).replace("/etc/poold", str(folder))
    done = subprocess.run(
        ["sh", "-ec", script.replace("/etc/cron.d", f"{folder}/cron.d")], cwd=folder, text=True,
        env={**daemon.start(env={"PATH": inbox.path}).env, "PATH": f"{daemon.build}:{inbox.path}"},
        stdout=subprocess.PIPE, check=True, timeout=DEADLINE)
    wait_told(daemon)
    assert "Recent runs" in done.stdout and not (folder / "tab").exists()
    assert any("saved nightly-2" in mail.get_content() for mail in inbox.mails())
    found = schedules(daemon)
    assert list(found) == ["backup", "refresh", "start-bot", "tool-echo"]
    assert (found["backup"]["timeout"], found["backup"]["notify_on"]) == (
        6 * 3600, ["output", "failure"])
    assert run(daemon, "tool-echo") == "cron\n"
