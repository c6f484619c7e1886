"""poolctl top, in tmux."""

import signal

import psutil
import pytest

from harness import wait_for
from harness.processes import wait_status
from harness.tmux import Tmux


@pytest.fixture
def terminal(daemon):
    daemon.start({"pools": {"p": {"core_size": 1, "max_size": 2, "queue_capacity": 1}}})
    opened = Tmux(daemon, "top")
    try:
        opened.expect("q quit")
        yield opened
    finally:
        opened.close()


def test_what_jobs_hold_and_use_is_shown(daemon, terminal):
    daemon.submit("dd if=/dev/zero bs=30M count=1 | while :; do :; done", cpus=0.5)
    terminal.expect(r"^held +cpus 0\.5/.*\n +cpus +\S+ 0\.5: job 1 ")
    terminal.expect(r" [1-9]\d*% +3\d(\.\d+)?MiB")


def test_the_latest_line_of_either_stream_is_shown_without_escape_codes(daemon, terminal, gate):
    held = gate()
    daemon.submit(rf"echo begun; ({held.command}); printf '\033[1;31m50%%\033[0m\r' >&2; sleep 99")
    terminal.expect(r" begun$")
    held.release()
    terminal.expect(r" 50%$")


def test_it_shows_the_work_and_its_keys_read_and_cancel(daemon, terminal):
    daemon.run("exit 7", name="broken")
    job = daemon.submit(r"echo first; printf 'old\r\033[2Jlast\n'; exec sleep 99", pool="p",
                        name="\x1b]0;x\x07長い")
    other = [daemon.submit(["sleep", "99"], pool="p") for _ in range(2)][1]
    daemon.rpc.error("job.submit", argv=["true"], pool="p")
    terminal.expect(r"^p +■■ +2 \(1-2\) +■{6} 1/1 +1 ")
    terminal.expect(rf"{job} +p/1 .*\\x1b\]0;x\\x07長い +\d+% +\S+B +last$")
    terminal.expect(r"broken +exit 7")
    terminal.press("Down", "Enter")
    terminal.expect(rf"Job {job}: .*\nfirst\n")
    terminal.press("q", "c", "n", "j", "c")
    terminal.expect(rf"Cancel job {other}\?")
    terminal.press("y")
    assert daemon.wait(other)["state"] == "cancelled"
    assert daemon.job(job)["state"] == "running"
    terminal.press("q")
    terminal.expect_restored(0)


def test_it_shows_queued_jobs_and_its_keys_start_pause_and_retry(daemon, terminal):
    failed = daemon.run("exit 7")["id"]
    job = daemon.submit(["sleep", "99"], name="later", hold=True)
    terminal.expect(rf"QUEUED .*\n +{job} +default .* later +held until(.*\n)+ +FAILED")
    terminal.press("j", "p")
    terminal.expect(f"Job {job} is not running")
    terminal.press("s", "p")
    terminal.expect(rf"> +{job} +default/1 +paused +later")
    terminal.press("a")
    terminal.expect("has no terminal")
    terminal.press("p")
    wait_for(lambda: not daemon.job(job)["paused"])
    terminal.press("j", "r")
    wait_for(lambda: daemon.job(failed)["attempt"] == 2)


def test_each_list_has_its_share_of_the_screen_and_scrolls(daemon, terminal):
    for _ in range(5):
        daemon.run("exit 7")
    jobs = daemon.submit_many([{"argv": ["true"], "hold": True}] * 20)
    terminal.expect(r"QUEUED .*\n( +\d+ +default .*\n){3,} +\d+ more\n +FAILED")
    terminal.press(*"j" * 20)
    terminal.expect(rf"> +{jobs[-1]} +default .* held")


def test_it_attaches_and_comes_back(daemon, terminal):
    job = daemon.submit('printf "name? "; read -r name; echo "hi $name"; read -r _', tty=True)
    terminal.expect(r"name\?$")
    terminal.press("j", "a")
    terminal.expect(r"\Abefore\n.*Ctrl-\].*\nname\?")
    terminal.press("you", "Enter")
    terminal.expect("^hi you")
    terminal.press("C-]")
    terminal.expect("q quit")
    terminal.press("q")
    terminal.expect_restored(0, lines_between=4)
    assert daemon.job(job)["state"] == "running"


def test_it_follows_resizes_and_outlives_the_daemon(daemon, terminal):
    for columns, rows in (130, 40), (9, 2), (60, 12):
        terminal.tmux("resize-window", "-x", str(columns), "-y", str(rows))
        terminal.expect(rf"\Apoold.{{{columns - 7}}}.*\n(.*\n){{{rows - 2}}}↑↓ sel")
    daemon.stop()
    terminal.expect("does not answer")
    daemon.start()
    terminal.expect("0 running")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGABRT])
def test_a_signal_leaves_the_terminal_as_it_was(terminal, number):
    [top] = psutil.Process(int(terminal.value("#{pane_pid}"))).children()
    top.send_signal(number)
    terminal.expect_restored(128 + number)


def test_the_terminal_is_given_back_while_it_is_suspended(terminal):
    [top] = psutil.Process(int(terminal.value("#{pane_pid}"))).children()
    top.send_signal(signal.SIGTSTP)
    wait_status(top.pid, psutil.STATUS_STOPPED)
    terminal.expect(r"\Abefore$")
    top.send_signal(signal.SIGCONT)
    terminal.expect("q quit")
    terminal.press("q")
    terminal.expect_restored(0)


def test_it_needs_a_terminal(poolctl):
    assert "needs a terminal" in poolctl("top", code=64).stderr
