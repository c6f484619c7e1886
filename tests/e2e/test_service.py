"""The installed units, under a real systemd: the system's manager, and a user's."""

import json
import subprocess

import pytest

from harness import ROOT, wait_for
from harness.box import Box, booted


@pytest.fixture
def system(sandbox):
    with booted(sandbox) as box:
        stage = sandbox.folder / "stage"
        # With -o, nothing is built: the programs are those under test.
        subprocess.run(["make", "-s", "-o", "all", "install-programs", "install-units",
                        f"BUILD={sandbox.build}", f"DESTDIR={stage}"],
                       cwd=ROOT, env=sandbox.env, check=True)
        box("cp", "-r", f"{stage}/usr/local", "/usr")
        # systemd follows each signal with SIGCONT, which can hang the leak check at exit.
        for scope in ("system", "user"):
            box.write(f"/etc/systemd/{scope}/poold.service.d/sanitizer.conf",
                      "[Service]\nEnvironment=ASAN_OPTIONS=detect_leaks=0\n")
        box.systemctl("daemon-reload")
        yield box


@pytest.fixture(params=["system", "user"])
def manager(request, system):
    return system.as_user() if request.param == "user" else system


@pytest.fixture
def box(manager):
    manager.systemctl("start", "poold.socket")
    return manager


def amend(box, *lines):
    folder = "/home/u/.config/systemd/user" if box.user else "/etc/systemd/system"
    box.write(f"{folder}/poold.service.d/test.conf", "\n".join(["[Service]", *lines, ""]))
    box.systemctl("daemon-reload")


def logged(box, text):
    """The daemon's journal entry that has this text."""
    def find():
        lines = Box(box.sandbox)("journalctl", "-q", "-o", "json").splitlines()
        return next((e for e in map(json.loads, lines) if text in e["MESSAGE"]
                     and e.get("SYSLOG_IDENTIFIER") == "poold"), None)
    return wait_for(find, f"the journal to say {text}")


def test_the_first_client_starts_it_and_jobs_inherit_nothing(box):
    assert box("systemd-analyze", box.scope, "verify", "--man=no", "poold.service",
               "poold.socket") == ""
    assert box("stat", "-c%a", box.socket) == ("600\n" if box.user else "666\n")
    amend(box, "WatchdogSec=1min", "Environment=SECRET=1")
    assert box.show("ActiveState") == "inactive"
    seen = dict(line.split("=", 1) for line in box("poolctl", "run", "--clean-env", "env").split())
    assert seen["POOLD_SOCKET"] == box.socket
    assert {name for name in seen if not name.startswith("POOLD_")} == {
        "HOME", "USER", "LOGNAME", "SHELL", "PATH"}
    assert box("poolctl", "run", "ls", "/proc/self/fd").split() == ["0", "1", "2", "3"]
    status = box("poolctl", "run", "grep", "-E", "^(SigIgn|SigBlk|NoNewPrivs)", "/proc/self/status")
    assert [int(line.split()[1], 16) for line in status.splitlines()] == [0, 0, 0]
    assert box.poolctl("daemon", "status")["pid"] == int(box.show("MainPID"))
    assert box.show("ActiveState") == "active"
    assert logged(box, "listening")["MESSAGE"].startswith("poold ")
    assert logged(box, "listening")["PRIORITY"] == "6"


def test_a_job_outlives_restarts_and_a_crash(box):
    job, gate = box.running_job()
    pids = {box.show("MainPID")}
    for words in (["restart", "poold.service"], ["restart", "poold.socket"],
                  ["kill", "--kill-whom=main", "--signal=KILL", "poold.service"]):
        box.systemctl(*words)
        # No client asks for it, so it is systemd that brings it back.
        wait_for(lambda: box.show("MainPID") not in {"0", *pids}, f"a new daemon after {words}")
        box.wait_show("ActiveState", "active")
        pids.add(box.show("MainPID"))
    box.finish(job, gate)


def test_a_reload_waits_and_a_bad_one_changes_nothing(box):
    box.systemctl("start", "poold")
    box.write(box.config, "pools: {build: {max_size: 3}}")
    box.systemctl("reload", "poold")
    assert box.poolctl("pool", "show", "build")["max_size"] == 3
    box.write(box.config, "pools: {build: {max_sise: 4}}")
    box.systemctl("reload", "poold", code=1)
    assert logged(box, 'did you mean "max_size"')["PRIORITY"] == "3"
    assert box.poolctl("pool", "show", "build")["max_size"] == 3
    assert box.show("ActiveState") == "active"


def test_a_stop_ends_jobs_in_order_and_outlasts_the_units_timeout(box):
    box.write(box.config, "{daemon: {stop_grace: 1m}, pools: {default: {max_size: 2}}}")
    amend(box, "TimeoutStopSec=2s")
    (quick, gate), (slow, _) = box.running_job(), box.running_job()
    queued = int(box("poolctl", "submit", "true"))
    box.wait_show("StatusText", "2 running, 1 queued, 0 waiting")
    with subprocess.Popen(box.argv("systemctl", box.scope, "stop", "poold.socket",
                                   "poold.service")) as stop:
        logged(box, "stopping")
        gate.release()
        box.wait_show("StatusText", "Stopping: 1 running, 1 queued, 0 waiting")
        with pytest.raises(subprocess.TimeoutExpired):
            stop.wait(2.5)
        box.systemctl("kill", "--kill-whom=main", "--signal=INT", "poold")  # ends the grace
    assert stop.returncode == 0
    assert box.show("Result") == "success"
    box("pgrep", "-f", "/gate", code=1)
    wait_for(lambda: not box("pgrep", "-f", "poold-worker", code=None), "the workers to exit")
    box.systemctl("start", "poold")
    box("poolctl", "wait", queued)
    assert [box.poolctl("show", job)["state"] for job in (quick, slow)] == [
        "succeeded", "interrupted"]


def test_poolctl_restarts_and_stops_it_without_harm_to_the_socket(box):
    assert "unless you stop poold.socket" in box("poolctl", "daemon", "stop")
    box.wait_show("ActiveState", "inactive")
    job, gate = box.running_job()
    pid = box.show("MainPID")
    box("poolctl", "daemon", "restart")
    box.wait_show("ActiveState", "active")
    assert box.show("MainPID") == pid
    box.finish(job, gate)
    box.wait_show("StatusText", "0 running, 0 queued, 0 waiting")
    box("poolctl", "daemon", "stop")
    box.wait_show("ActiveState", "inactive")
    box("poolctl", "daemon", "start")
    assert box.poolctl("daemon", "status")["pid"] == int(box.show("MainPID"))


def test_the_service_takes_over_from_a_daemon_that_poolctl_started(manager):
    manager("poolctl", "daemon", "start")
    job, gate = manager.running_job()
    manager.systemctl("enable", "--now", "poold.socket")
    assert manager.systemctl("is-enabled", "poold.service") == "enabled\n"
    manager.wait_show("ActiveState", "active")  # with no client, since schedules may be due
    manager.finish(job, gate)
    assert manager.poolctl("daemon", "status")["pid"] == int(manager.show("MainPID"))


def test_root_is_told_how_to_start_the_service_and_where_its_errors_are(system):
    assert "systemctl enable --now poold" in system("poolctl", "ls", code=69)
    system.write(system.config, "pools: {a: {max_sise: 1}}")
    system.systemctl("start", "poold.socket")
    assert "journalctl -u poold" in system("env", "POOLD_RECONNECT=1s", "poolctl", "ls", code=69)


def test_the_journal_has_each_jobs_story_under_its_id(system):
    system.write(system.config, "{daemon: {log_jobs: true}, pools: {default: {allow: [u]}}}")
    system.systemctl("start", "poold")
    user = system.as_user()
    user("poolctl", "--system", "run", "true")
    user("poolctl", "--system", "submit", "--hold", "-e", "KEY=hush", "-n", "a\nX=b", "true")
    system("poolctl", "cancel", "2")
    logged(system, "job 2 of u ended as cancelled")
    text = system("journalctl", "-o", "json", "POOLD_JOB_ID=2")
    assert [(entry["POOLD_ACTION"], entry["POOLD_USER"], entry.get("POOLD_ACTOR"))
            for entry in map(json.loads, text.splitlines())] == [
        ("submit", "u", "u"), ("cancel", "u", "root"), ("end", "u", None)]
    assert "hush" not in text and '"X"' not in text


def test_the_watchdog_is_fed_across_a_restart_and_replaces_a_hung_daemon(system):
    amend(system, "WatchdogSec=3s", "WatchdogSignal=SIGKILL")
    system.systemctl("start", "poold")
    job, gate = system.running_job()
    system("poolctl", "daemon", "restart")
    feeds = set()
    wait_for(lambda: feeds.add(system.show("WatchdogTimestampMonotonic")) or len(feeds) > 3)
    assert system.show("NRestarts") == "0"
    system.systemctl("kill", "--kill-whom=main", "--signal=STOP", "poold")
    system.wait_show("NRestarts", "1")
    system.finish(job, gate)


def test_the_path_and_mode_of_the_socket_are_the_units(system):
    system.write("/etc/systemd/system/poold.socket.d/test.conf",
                 "[Socket]\nListenStream=\nListenStream=/run/other.sock\nSocketMode=0600\n")
    system.write(system.config, "pools: {default: {allow: [u]}}")
    system.systemctl("daemon-reload")
    system.systemctl("start", "poold.socket")
    assert system("poolctl", "--socket", "/run/other.sock", "run", "printenv",
                  "POOLD_SOCKET") == "/run/other.sock\n"
    assert system("stat", "-c%a", "/run/other.sock") == "600\n"


def test_a_user_activates_the_systems_daemon_and_the_job_runs_as_that_user(system):
    system.write(system.config, "pools: {default: {allow: [u]}}")
    system.systemctl("start", "poold.socket")
    user = Box(system.sandbox, user=True)
    assert user("poolctl", "--system", "run", "id", "-un") == "u\n"
    user("poolctl", "--system", "daemon", "stop", "--keep-jobs", code=77)


def test_a_bad_config_fails_the_start_once(system):
    system.write(system.config, "pools: {a: {max_size: 10x}}")
    system.systemctl("start", "poold", code=1)
    assert logged(system, "poold.yaml:1:")["PRIORITY"] == "3"
    assert (system.show("ActiveState"), system.show("NRestarts")) == ("failed", "0")


def test_a_service_that_fails_is_given_up_on_early(box):
    box.write(box.config, "pools: {a: {max_size: 10x}}")
    said = box("env", "POOLD_AUTOSTART=0", "poolctl", "ls", code=69)
    assert "not back within 2s" in said and "journalctl" in said


def test_the_status_line_lets_an_idle_daemon_sleep(system):
    system.systemctl("start", "poold")
    system("poolctl", "run", "true")
    system.wait_show("StatusText", "0 running, 0 queued, 0 waiting")
    status = f"/proc/{system.show('MainPID')}/status"
    probe = f"grep ctxt {status}; sleep 1.2; grep ctxt {status}"
    wait_for(lambda: len(set(system("sh", "-c", probe).splitlines())) == 2, "a quiet second")
    assert system.show("StatusText") == "0 running, 0 queued, 0 waiting"
