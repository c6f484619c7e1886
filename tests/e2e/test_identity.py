"""Whom the jobs of a root daemon run as, and that they get nothing of root's."""

import json
import shutil
import subprocess

import pytest

from harness import SELDOM, Poolctl, wait_for
from harness.machine import GROUPS, POOLS, TEAM, UIDS, Machine


def test_a_job_and_its_hooks_run_as_the_submitter_with_their_groups(machine, daemon):
    hooks = {"before": "id -u >before", "after": "id -u >after"}
    daemon.reload({"pools": {"shared": {**POOLS["shared"], "hooks": hooks}}})
    line = "grep -E '^(Uid|Gid|Groups|CapEff|CapPrm)' /proc/self/status >/dev/stdout"
    status = machine.ctl("first", "run", "-p", "shared", "-c", line).stdout.split()
    uid, none = str(UIDS["first"]), "0" * 16
    assert status == ["Uid:", *[uid] * 4, "Gid:", *[uid] * 4, "Groups:", uid, str(TEAM),
                      "CapPrm:", none, "CapEff:", none]
    for hook in hooks:
        assert (machine.home("first") / hook).read_text() == f"{uid}\n"
    assert daemon.job(1)["user"] == "first"


def test_absent_fields_come_from_the_submitters_account(machine, daemon):
    job = machine.connect("first").call("job.submit", pool="shared", command="echo $PWD $USER")
    assert daemon.wait(job["id"])["cwd"] == str(machine.home("first"))
    assert daemon.output(job["id"]).decode() == f"{machine.home('first')} first\n"


def test_worker_user_replaces_the_identity_and_the_callers_environment(machine):
    done = machine.ctl("first", "run", "-p", "service", "-C", "/", "-e", "OWN=yes", "-c",
                       'echo "$(id -G) $HOME $OWN $SECRET [$TOKEN]"', env={"TOKEN": "t"})
    assert done.stdout == f"{UIDS['builder']} {machine.home('builder')} yes pool's []\n"
    assert "pool's" not in machine.ctl("first", "pool", "show", "service", "--json").stdout


def test_a_uid_that_the_user_database_lacks_is_refused(machine):
    machine.write_users({"second": UIDS["second"]})
    refusal = machine.connect("first").error("job.submit", pool="solo", argv=["true"])
    assert refusal.reason == "denied"


@pytest.mark.parametrize("change, cause", [
    ("allow", "allow"), ("group", "allow"), ("account", "no user"), ("worker", "no user nosuch")])
def test_a_queued_job_fails_rather_than_start_without_the_right(machine, daemon, change, cause):
    daemon.call("pool.pause", pool="shared")
    job = machine.submit("first", "-p", "shared", "touch", "ran")
    if change == "allow":
        daemon.reload({"pools": {"shared": {"allow": ["second"]}}})
    elif change == "group":
        (machine.folder / "group").write_text(GROUPS.replace("first,", ""))
    elif change == "account":
        machine.write_users({})
    else:
        daemon.call("pool.update", pool="shared", worker={"user": "nosuch"})
    daemon.call("pool.resume", pool="shared")
    record = daemon.wait(job)
    assert (record["state"], record["exit_code"]) == ("failed", None)
    assert cause in record["reason"]
    assert not (machine.home("first") / "ran").exists()


def test_a_users_job_keeps_its_owner_and_identity_across_a_crash(machine, daemon):
    daemon.call("pool.pause", pool="solo")
    job = machine.submit("first", "-p", "solo", "id", "-un")
    daemon.kill()
    daemon.start()
    assert daemon.job(job)["user"] == "first"
    daemon.call("pool.resume", pool="solo")
    daemon.wait(job)
    assert daemon.output(job) == b"first\n"


def test_a_users_schedule_runs_as_them_while_the_pool_allows_it(machine, daemon):
    machine.ctl("first", "schedule", "add", "tick", "-p", "solo", "--every", "20ms", "id", "-un")
    wait_for(lambda: daemon.call("schedule.get", name="first/tick")["last_job"])
    assert daemon.output(1) == b"first\n"
    daemon.call("pool.update", pool="solo", allow=["second"])
    wait_for(lambda: not daemon.call("schedule.get", name="first/tick")["job"])
    [suspended] = daemon.call("schedule.list")["schedules"]
    assert (suspended["owner"], suspended["state"]) == ("first", "suspended")
    machine.ctl("first", "schedule", "run", "tick", code=77)
    daemon.call("pool.update", pool="solo", allow=["first"])
    wait_for(lambda: daemon.call("schedule.get", name="first/tick")["runs"] > suspended["runs"])
    assert "first/tick" in daemon.ctl("schedules").stdout
    daemon.ctl("schedule", "rm", "first/tick")
    assert json.loads(machine.ctl("first", "schedules", "--json").stdout) == []


def test_a_schedules_user_wins_over_the_pools(machine, daemon):
    each = {"command": "id -un; pwd", "cron": SELDOM, "pool": "service"}
    daemon.reload({"pools": POOLS, "schedules": {"second": {**each, "user": "second"},
                                                 "builder": each}})
    for name in ("second", "builder"):
        job = daemon.call("schedule.run", name=name)["id"]
        daemon.wait(job)
        assert daemon.output(job).decode() == f"{name}\n{machine.home(name)}\n"


def test_a_signal_waits_for_the_look_up_of_the_jobs_user(machine, daemon):
    client = machine.connect("first")
    requests = [("job.submit", {"pool": "solo", "argv": ["sleep", "1000"]}),
                ("job.signal", {"ids": [1], "signal": "USR1"})]
    client.socket.sendall("".join(
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}) + "\n"
        for method, params in requests).encode())
    assert client.result("job.signal") == {"count": 1}
    assert daemon.wait(1)["signal"] == 10


def test_look_ups_that_share_an_answer_never_mix_users(machine, daemon):
    for pool in ("shared", "service"):
        daemon.call("pool.update", pool=pool, core_size=8, max_size=8)
        daemon.call("pool.pause", pool=pool)
    clients = {name: machine.connect(name) for name in ("first", "second")}
    expected = {
        client.call("job.submit", pool=pool, argv=["id", "-un"])["id"]: runs_as or name
        for _ in range(4) for name, client in clients.items()
        for pool, runs_as in [("shared", None), ("service", "builder")]}
    for pool in ("shared", "service"):
        daemon.rpc.send("pool.resume", pool=pool)
    for _ in range(50):
        machine.connect("first").close()
    for job, name in expected.items():
        daemon.wait(job)
        assert daemon.output(job).decode() == f"{name}\n"


@pytest.mark.skipif(not shutil.which("keyctl") or subprocess.run(
    "keyctl session - true", shell=True, capture_output=True).returncode != 0,
    reason="needs keyutils, and keyrings")
def test_a_job_has_neither_the_daemons_keys_nor_another_jobs(daemon):
    machine = Machine(daemon)
    daemon.argv[:0] = ["keyctl", "session", "-", "sh", "-ec",
                       'keyctl add user roots secret @s >/dev/null; exec "$@"', "sh"]
    daemon.start({"pools": POOLS})
    machine.ctl("first", "run", "-p", "shared", "-c",
                "keyctl add user firsts secret @s && keyctl print %user:firsts")
    for key in ("roots", "firsts"):
        machine.ctl("second", "run", "-p", "shared", "keyctl", "search", "@s", "user", key, code=1)


def test_nothing_that_a_job_names_is_used_as_root(machine, daemon):
    vault, home = machine.folder / "vault", machine.home("first")
    vault.mkdir(0o700)
    (vault / "tool").write_text(f"#!/bin/sh\ntouch {vault}/ran\n")
    (vault / "tool").chmod(0o755)
    (home / "link").symlink_to(vault)
    state = set(daemon.state.iterdir())
    for words, code in [
        (("-C", home / "link", "true"), 125),
        (("--", home / "link/tool"), 126),
        (("-e", f"PATH={vault}", "tool"), 126),
        (("-C", "/proc/self/cwd", "ls"), 125),
        (("-c", f"echo x >{home}/link/new"), 2),
        (("-c", "cat /proc/$PPID/cwd/poold.db"), 1),
        (("-e", "LD_DEBUG=all", "-e", f"LD_DEBUG_OUTPUT={vault}/debug", "true"), 0),
        (("-n", "../../vault/name", "--key", "../../vault/key", "echo"), 0),
    ]:
        machine.ctl("first", "run", "-p", "solo", *words, code=code)
    machine.ctl("first", "submit", "-p", "solo", "-b", "../vault/batch", "true", code=64)
    assert [path.name for path in vault.iterdir()] == ["tool"]
    assert set(daemon.state.iterdir()) <= state | {daemon.state / "logs", daemon.state / "workers"}
    descriptors = machine.ctl("first", "run", "-p", "solo", "-c", "ls /proc/$$/fd").stdout
    assert descriptors.split() == ["0", "1", "2"]


def test_identity_settings_are_config_errors_where_they_cannot_hold(machine, daemon, folder):
    shutil.copy(daemon.build / "poold", folder)
    check = Poolctl(folder / "poold", daemon.env, folder)
    errors = check("--check", "--config", daemon.config, code=78, user=UIDS["first"]).stderr
    assert "allow: only" in errors and "worker.user: only" in errors
    daemon.configure({"pools": {"p": {"worker": {"user": "builder"}, "rejection": "caller-runs"}}})
    assert "worker.user" in check("--check", "--config", daemon.config, code=78).stderr
