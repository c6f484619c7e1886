"""Jobs with a terminal: attach, send and run --tty, on real pseudo-terminals."""

import contextlib
import fcntl
import os
import pty
import signal
import socket
import struct
import sys
import termios

import psutil
import pytest

from harness import DEADLINE, wait_for
from harness.crashing import kill, worker_of
from harness.processes import living_descendants
from harness.processes import wait_asleep
from harness.tmux import Tmux

DETACH = b"\x1d"
ASKS = [sys.executable, "-c", "import getpass; print('got', len(getpass.getpass('Password: ')))"]
ECHOES = 'echo ready; while read -r line; do echo "<$line>"; done'
KEYS, SIZE, WATCH = 1, 2, 3


class Client:
    """poolctl, with a terminal that controls it."""

    def __init__(self, poolctl, *words, size=(30, 100), **options):
        self.ours, self.theirs = pty.openpty()
        os.set_blocking(self.ours, False)
        self.resize(*size)
        self.modes = termios.tcgetattr(self.theirs)
        self.seen = bytearray()
        self.process = poolctl.spawn(
            *words, **{"stdin": self.theirs, "stdout": self.theirs, **options}, stderr=self.theirs,
            env={"TERM": "xterm"}, start_new_session=True, preexec_fn=self.take_terminal)

    @staticmethod
    def take_terminal():
        for number in signal.SIGINT, signal.SIGHUP, signal.SIGQUIT:
            signal.signal(number, signal.SIG_DFL)
        fcntl.ioctl(2, termios.TIOCSCTTY, 0)

    def resize(self, rows, columns):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.seen += os.read(self.ours, 65536)
        return self.seen

    def expect(self, text):
        try:
            wait_for(lambda: text in self.read())
        except AssertionError:
            raise AssertionError(f"no {text} in {self.seen[-500:]}") from None

    def type(self, keys):
        wait_for(lambda: not termios.tcgetattr(self.theirs)[3] & termios.ISIG, "raw mode")
        os.write(self.ours, keys)

    def expect_restored(self, code):
        wait_for(lambda: self.read() is not None and self.process.poll() is not None)
        assert self.process.returncode == code, self.read()
        assert termios.tcgetattr(self.theirs) == self.modes

    def hang_up(self):
        os.close(self.ours)
        self.ours = os.open(os.devnull, os.O_RDONLY)

    def close(self):
        self.process.kill()
        self.process.wait(DEADLINE)
        os.close(self.ours)
        os.close(self.theirs)


@pytest.fixture
def client(poolctl):
    with contextlib.ExitStack() as opened:
        yield lambda *words, **options: opened.enter_context(
            contextlib.closing(Client(poolctl, *words, **options)))


def wait_output(daemon, job, text):
    wait_for(lambda: text in daemon.output(job), f"{text} from job {job}")


def connect(daemon, job):
    """As docs/protocol.md has a client do it."""
    rpc = daemon.connect()
    rpc.send("job.attach", id=job)
    while not (fds := socket.recv_fds(rpc.socket, 65536, 1)[1]):
        pass
    return socket.socket(fileno=fds[0])


def packet(kind, data=b"", rows=0, columns=0, offset=0):
    return struct.pack("IHHq", kind, rows, columns, offset) + data


def test_a_password_is_asked_for_and_neither_shown_nor_logged(daemon, client):
    daemon.start()
    run = client("run", "--tty", *ASKS)
    run.expect(b"Password: ")
    run.type(b"hunter2\r")
    run.expect_restored(0)
    assert run.read() == daemon.output(1) == b"Password: \r\ngot 7\r\n"


def test_attach_shows_what_came_before_and_leaves_the_job_running(daemon, poolctl, client):
    daemon.start()
    job = poolctl.submit("--tty", "-c", ECHOES)
    wait_output(daemon, job, b"ready")
    for word in b"one", b"two":
        attach = client("attach", "last")
        attach.expect(b"ready\r\n")
        attach.type(word + b"\r" + DETACH + b"never")
        attach.expect_restored(0)
        assert b"joins it again" in attach.read()
        wait_output(daemon, job, b"<%s>" % word)
    attach = client("attach", job)
    attach.expect(b"<one>\r\ntwo\r\n<two>")
    attach.type(b"\x03")
    attach.expect_restored(128 + signal.SIGINT)
    assert b"never" not in daemon.output(job)
    assert "has ended" in poolctl("attach", job, code=1).stderr


def test_a_full_screen_program_is_drawn_again_and_undone(daemon, poolctl, folder):
    daemon.start()
    (folder / "lines").write_text("".join(f"line {number}\n" for number in range(1, 200)))
    job = poolctl.submit("--tty", "-e", "TERM=xterm", "less", "--mouse", "lines")
    for first in 1, 2:
        with contextlib.closing(Tmux(daemon, f"attach {job}")) as terminal:
            terminal.expect(rf"\Aline {first}\n(.*\n){{21}}line {first + 22}\n")
            assert terminal.value("#{alternate_on} #{keypad_cursor_flag}") == "1 1"
            terminal.press("Down")
            terminal.expect(rf"\Aline {first + 1}\n")
            terminal.press("C-]")
            terminal.expect_restored(0, lines_between=2)
        wait_for(lambda: not any(each["name"].startswith("tmux") for each in living_descendants()))
    poolctl("send", "--raw", job, "q")
    assert daemon.wait(job)["state"] == "succeeded"


def test_a_late_client_gets_the_modes_but_not_the_questions(daemon, client):
    daemon.start()
    job = daemon.submit(r"printf '\033[?1049h\033[?25l'; seq 50000; printf '\033[6nend'; read -r _",
                        tty=True)
    wait_output(daemon, job, b"end")
    attach = client("attach", job)
    attach.expect(b"50000\r\nend")
    assert b"\x1b[?1049h\x1b[?25l" in attach.read() and b"\n100\r" not in attach.read()
    attach.type(b"\x1b[27;5;93~")
    attach.expect_restored(0)
    assert b"end\x1b[?25h\x1b[?1049l" in attach.read()


def test_the_job_has_the_size_from_the_start_and_follows_it(daemon, client):
    daemon.start()
    run = client("run", "--tty", "-c", "stty size; while read -r _; do stty size; done")
    run.expect(b"30 100")
    run.resize(41, 133)
    wait_for(lambda: run.type(b"\r") or b"41 133" in run.read())
    run.type(b"\x04")
    run.expect_restored(0)
    job = daemon.run('stty size; echo "$TERM" >&2; test -t 0 -a -t 1 -a -t 2', tty=True)
    assert (job["exit_code"], daemon.output(job["id"])) == (0, b"24 80\r\nxterm\r\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_client_that_is_ended_restores_the_terminal(daemon, poolctl, client, number):
    daemon.start()
    job = poolctl.submit("--tty", "-c", ECHOES)
    attach = client("attach", job)
    attach.expect(b"ready")
    psutil.Process(attach.process.pid).rlimit(psutil.RLIMIT_CORE, (0, 0))
    attach.process.send_signal(number)
    attach.expect_restored(-number)
    poolctl("send", job, "still", "here")
    wait_output(daemon, job, b"<still here>")


@pytest.mark.parametrize("how", ["logout", "kill"])
def test_a_dropped_client_leaves_the_job_running_even_after_ctrl_s(daemon, poolctl, client, how):
    daemon.start()
    run = client("run", "--tty", "-c", f"read -r _; touch typed; {ECHOES}")
    run.type(b"\x13\r")
    wait_for((daemon.folder / "typed").exists)
    run.hang_up() if how == "logout" else run.process.kill()
    run.process.wait(DEADLINE)
    attach = client("attach", 1)
    attach.type(b"back\r\x04")
    attach.expect_restored(0)
    assert b"<back>" in attach.read()


def test_ctrl_s_does_not_outlast_a_client_that_was_behind_or_leaves_at_once(daemon):
    daemon.start()
    job = daemon.submit("while :; do seq 3000; echo >>rounds; done", tty=True)
    rounds = daemon.folder / "rounds"

    def goes_on(count):
        before = wait_for(lambda: rounds.exists() and rounds.stat().st_size)
        wait_for(lambda: rounds.stat().st_size > before + count, "the job to go on")

    for behind in [True] + [False] * 10:
        with connect(daemon, job) as terminal:
            terminal.send(packet(WATCH, offset=-1))
            goes_on(40 if behind else 0)
            terminal.send(packet(KEYS, b"\x13"))
        goes_on(3)


def test_the_size_goes_back_when_a_client_leaves(daemon, client):
    daemon.start()
    run = client("run", "--tty", "-c", "while read -r _; do stty size; done")
    attach = client("attach", wait_for(daemon.count), size=(12, 50))
    attach.type(b"\r")
    run.expect(b"12 50")
    attach.type(DETACH)
    attach.expect_restored(0)
    wait_for(lambda: run.type(b"\r") or b"30 100" in run.read().rpartition(b"12 50")[2])


def test_unread_lines_keep_no_client_out(daemon, client):
    daemon.start()
    job = daemon.submit("stty raw -echo; echo ready; exec sleep 99", tty=True)
    wait_output(daemon, job, b"ready")
    for _ in range(40):
        daemon.call("job.send", id=job, text="k" * 4000)
    client("attach", job).expect(b"ready")


def test_the_log_of_a_full_screen_program_leaves_a_terminal_as_it_was(daemon, poolctl, client):
    daemon.start()
    job = daemon.run(r"printf '\033[?1049h\033[?1000h\033[6ntext'", tty=True)["id"]
    logs = client("logs", job)
    logs.expect_restored(0)
    assert logs.read() == b"\x1b[?1049h\x1b[?1000htext\x1b[?1000l\x1b[?1049l"
    assert poolctl("logs", job).stdout == "\x1b[?1049h\x1b[?1000h\x1b[6ntext"


def test_why_names_the_terminal_that_a_prompt_lacked(daemon, poolctl):
    daemon.start()
    asked, other = daemon.run(ASKS)["id"], daemon.run("echo no >&2; exit 1")["id"]
    assert f"again {asked} --tty" in poolctl.json("why", asked)["advice"]
    assert "--tty" not in poolctl.json("why", other)["advice"]


def test_run_leaves_the_job_on_ctrl_bracket_and_cancels_it_on_term(daemon, client):
    daemon.start({"pools": {"default": {"max_size": 2}}})
    left, ended = client("run", "--tty", "-c", ECHOES), client("run", "--tty", "-c", ECHOES)
    left.type(DETACH)
    left.expect_restored(125)
    ended.expect(b"ready")
    ended.process.terminate()
    ended.expect_restored(125)
    assert (daemon.count(state=["running"]), daemon.count(state=["cancelled"])) == (1, 1)


def test_a_client_needs_no_daemon_and_a_new_one_lets_others_in(daemon, client):
    daemon.start()
    run = client("run", "--tty", "-c", f"{ECHOES}; exit 3")
    run.expect(b"ready")
    daemon.kill()
    run.type(b"alone\r")
    run.expect(b"<alone>")
    daemon.start()
    second = client("attach", 1)
    second.type(b"both\r")
    run.expect(b"<both>")
    daemon.kill()
    second.type(b"\x04")
    wait_for(lambda: termios.tcgetattr(run.theirs) == run.modes, "the terminal, with no daemon")
    daemon.start()
    for each in run, second:
        each.expect_restored(3)
    assert run.read().count(b"<alone>") == daemon.output(1).count(b"<alone>") == 1


def test_the_death_of_the_worker_ends_the_session(daemon, client):
    daemon.start()
    run = client("run", "--tty", "-c", ECHOES)
    run.expect(b"ready")
    kill(worker_of(daemon.job(1)["pid"]))
    run.expect_restored(125)
    assert b"job 1 lost" in run.read() and run.read().count(b"ready") == 1
    assert not list(daemon.state.glob("workers/terminal*"))


def test_a_client_that_stops_reading_never_stalls_the_job(daemon, client):
    daemon.start()
    job = daemon.submit("echo ready; read -r _; seq 900000; read -r _", tty=True)
    attach = client("attach", job)
    attach.expect(b"ready")
    attach.type(b"\r")
    wait_for(lambda: "900000" in daemon.call("job.output", id=job, tail=1)["stdout"])
    attach.expect(b"\n900000\r\n")
    attach.type(b"\r")
    attach.expect_restored(0)
    assert b"was skipped" in attach.read()
    assert daemon.output(job).split()[1:] == [b"%d" % number for number in range(1, 900001)]


@pytest.mark.parametrize("ends", [True, False])
def test_run_into_a_pipe_misses_nothing_however_slowly_that_is_read(daemon, poolctl, gate, ends):
    daemon.start()
    first, last = gate(), gate()
    run = poolctl.spawn("run", "--tty", "-c",
                        f"echo 0; ({first.command}); seq 900000; {last.command}", text=False)
    assert run.stdout.readline() == b"0\r\n"
    first.release()
    last.wait_started()
    if ends:
        last.release()
        daemon.wait(1)
    expected = b"".join(b"%d\r\n" % number for number in range(1, 900001))
    assert run.stdout.read(len(expected)) == expected
    last.release()
    assert (run.communicate(timeout=DEADLINE), run.returncode) == ((b"", b""), 0)


def test_run_shows_each_attempt_once_however_short(daemon, client):
    daemon.start()
    run = client("run", "--tty", "--retries", "3", "--retry-delay", "0", "-c",
                 'echo "try $POOLD_ATTEMPT"; exit 4')
    run.expect_restored(4)
    assert run.read().replace(b"\r", b"") == b"try 1\ntry 2\ntry 3\ntry 4\n"


def test_output_past_max_output_is_still_shown(daemon, client):
    daemon.start()
    run = client("run", "--tty", "--max-output", "0", "-c", "read -r _; seq 30000; read -r _")
    run.type(b"\r")
    run.expect(b"\n30000\r\n")
    run.type(b"\r")
    run.expect_restored(0)
    assert run.read().count(b"\n") == 30002 and daemon.job(1)["output"]["stdout"]["dropped"] > 0


def test_attach_waits_for_the_start(daemon, poolctl, client):
    daemon.start({"pools": {"default": {"hooks": {"before": "true"}}}})
    job = poolctl.submit("--tty", "--hold", "-c", ECHOES)
    attach = client("attach", job)
    attach.expect(b"waiting for job 1 to start")
    assert "has not started" in poolctl("send", job, "x", code=75).stderr
    poolctl("release", job)
    attach.expect(b"ready")


def test_stdin_is_either_stored_or_typed(daemon, poolctl, client, folder):
    daemon.start()
    assert "<a>\n<b>\n" in poolctl("run", "--tty", "-c", ECHOES, input="a\nb\n").stdout
    assert poolctl("run", "--tty", "cat", input="").stdout == ""
    assert "<a\x1db>" in poolctl("run", "--tty", "-c", ECHOES, input="a\x1db\n").stdout
    (folder / "words").write_text("stored\n")
    with open(folder / "words") as words:
        run = client("run", "--tty", "-i", "-c", 'cat; read -r x </dev/tty; echo "<$x>"',
                     stdin=words)
    run.expect(b"stored")
    run.type(b"typed\r")
    run.expect_restored(0)
    assert b"<typed>" in run.read()


def test_send_types_lines_in_order_from_the_moment_of_the_start(daemon, poolctl):
    daemon.start()
    job = poolctl.submit("--tty", "-c", f"{ECHOES} >heard")
    daemon.rpc.pipeline("job.send", [{"id": job, "text": "first"}])
    for number in range(40):
        daemon.call("job.send", id=job, text=str(number))
    poolctl("send", "--stdin", job, input="secret\r\n")
    poolctl("send", job, "")
    poolctl("send", job, "rm", "-i", "--json")
    poolctl("send", "--raw", job, "\x04")
    daemon.wait(job)
    assert (daemon.folder / "heard").read_text().splitlines() == [
        f"<{line}>" for line in ["first", *range(40), "secret", "", "rm -i --json"]]
    assert "has ended" in poolctl("send", job, "x", code=75).stderr
    assert "text" in poolctl("send", job, "x" * 4096, code=64).stderr


def test_a_job_without_a_terminal_is_told_of(daemon, poolctl):
    daemon.start({"pools": {"default": {}, "far": {"backend": "slurm"}}})
    job = daemon.submit(["sleep", "99"])
    for words in ["attach", job], ["send", job, "x"]:
        assert "takes --tty" in poolctl(*words, code=64).stderr
    assert "Slurm" in poolctl("submit", "--tty", "-p", "far", "true", code=64).stderr


def test_keys_that_the_job_does_not_take_and_odd_packets_harm_nothing(daemon):
    daemon.start()
    job = daemon.submit("stty raw -echo; echo ready; exec sleep 99", tty=True)
    wait_output(daemon, job, b"ready")
    with connect(daemon, job) as terminal:
        for odd in b"x", packet(99, b"?"), packet(SIZE), packet(WATCH, offset=2**62):
            terminal.send(odd)
        terminal.setblocking(False)

        def is_full():
            with contextlib.suppress(BlockingIOError):
                return not terminal.send(packet(KEYS, b"k" * 5000))
            return True

        worker = worker_of(daemon.job(job)["pid"])
        for _ in range(3):
            wait_for(is_full)
            wait_asleep(worker.pid)
    wait_asleep(worker.pid)
    daemon.call("job.cancel", ids=[job])
    assert daemon.wait(job)["state"] == "cancelled"


def test_only_the_owner_and_root_get_in(machine, daemon):
    job = machine.submit("first", "-p", "shared", "--tty", "-c",
                         f'stat -Lc "%u %a" /dev/stdin; {ECHOES}')
    for words in ["attach", job], ["send", job, "x"]:
        machine.ctl("second", *words, code=66)
    machine.ctl("first", "send", job, "mine")
    wait_output(daemon, job, b"<mine>")
    daemon.ctl("send", job, "root's")
    wait_output(daemon, job, b"<root's>")
    seen = machine.ctl("first", "attach", job, input="\x04").stdout
    assert "61001 600" in seen and "<root's>" in seen
