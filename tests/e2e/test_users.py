"""Many users on one root daemon, which gets a user database of its own in a mount namespace."""

import json
import os
import re
import resource
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Poolctl, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")

UIDS = {"first": 61001, "second": 61002, "outsider": 61003, "builder": 61004}
TEAM = 61100
GROUPS = f"root:x:0:\nteam:x:{TEAM}:first,second\n"
PRIVATE_DATABASE = 'mount --bind "$0/passwd" /etc/passwd; mount --bind "$0/group" /etc/group'
YEARLY = ("--cron", "@yearly")
POOLS = {
    "shared": {"core_size": 2, "allow": ["@team"]},
    "solo": {"core_size": 1, "allow": ["first"]},
    "service": {"allow": ["@team"], "worker": {"user": "builder", "env": {"SECRET": "pool's"}}},
}


class Machine:
    def __init__(self, daemon):
        self.daemon = daemon
        self.folder = daemon.folder
        self.folder.chmod(0o755)
        for name, uid in UIDS.items():
            self.home(name).mkdir(0o700)
            os.chown(self.home(name), uid, uid)
        self.write_users(UIDS)
        (self.folder / "group").write_text(GROUPS)
        self.program = Path(shutil.copy(daemon.build / "poolctl", self.folder))
        daemon.argv[:0] = ["unshare", "--mount", "sh", "-ec", f'{PRIVATE_DATABASE}; exec "$@"',
                           str(self.folder)]

    def home(self, name):
        return self.folder / name

    def write_users(self, uids):
        lines = [f"{name}:x:{uid}:{uid}::{self.home(name)}:/bin/sh\n" for name, uid in uids.items()]
        (self.folder / "passwd").write_text("root:x:0:0::/root:/bin/sh\n" + "".join(lines))

    def connect(self, name):
        os.seteuid(UIDS[name])
        try:
            return self.daemon.connect()
        finally:
            os.seteuid(0)

    def ctl(self, name, *words, **options):
        run = Poolctl(self.program, self.daemon.env, self.home(name))
        return run(*words, user=UIDS[name], group=UIDS[name], extra_groups=[], **options)

    def submit(self, name, *words, **options):
        return int(self.ctl(name, "submit", *words, **options).stdout)


@pytest.fixture
def machine(daemon):
    made = Machine(daemon)
    daemon.start({"pools": POOLS})
    return made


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


def test_a_pool_admits_only_root_and_its_allow(machine, daemon):
    for name, pool in [("second", "solo"), ("outsider", "shared"), ("first", "default")]:
        assert pool in machine.ctl(name, "submit", "-p", pool, "true", code=77).stderr
    assert daemon.run(["true"], pool="solo")["state"] == "succeeded"
    assert [job["user"] for job in daemon.call("job.list")["jobs"]] == ["root"]


def test_the_socket_is_open_to_others_only_while_a_pool_allows_them(machine, daemon):
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o666
    daemon.reload({})
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o600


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


def test_allow_is_checked_at_a_move_and_a_retry_even_by_root(machine, daemon):
    held = machine.submit("second", "-p", "shared", "--hold", "true")
    for client in (machine.connect("second"), daemon.rpc):
        result = client.call("job.set", ids=[held], set={"pool": "solo"})
        assert (result["count"], "allow" in result["reason"]) == (0, True)
    daemon.call("job.cancel", ids=[held])
    daemon.reload({"pools": {"shared": {"allow": ["first"]}}})
    result = machine.connect("second").call("job.retry", ids=[held])
    assert (result["count"], "allow" in result["reason"]) == (0, True)


def test_max_jobs_per_user_holds_for_each_user_apart(machine, daemon):
    daemon.reload({"daemon": {"max_jobs_per_user": 1}, "pools": POOLS})
    machine.submit("first", "-p", "shared", "--hold", "true")
    refused = machine.ctl("first", "submit", "-p", "shared", "true", code=75)
    assert "max_jobs_per_user" in refused.stderr
    machine.ctl("second", "run", "-p", "shared", "true")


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
    each = {"command": "id -un; pwd", "cron": "@yearly", "pool": "service"}
    daemon.reload({"pools": POOLS, "schedules": {"second": {**each, "user": "second"},
                                                 "builder": each}})
    for name in ("second", "builder"):
        job = daemon.call("schedule.run", name=name)["id"]
        daemon.wait(job)
        assert daemon.output(job).decode() == f"{name}\n{machine.home(name)}\n"


def test_ls_tells_root_whose_each_job_is(machine, daemon):
    daemon.submit(["true"])
    assert "USER" not in daemon.ctl("ls").stdout
    machine.submit("first", "-p", "shared", "true")
    assert [row.split()[4] for row in daemon.ctl("ls").stdout.splitlines()] == [
        "USER", "root", "first"]
    assert "USER" not in machine.ctl("first", "ls").stdout


def test_a_user_whom_no_pool_allows_stores_nothing(machine, daemon):
    machine.ctl("outsider", "batch", "new", "litter", code=77)
    assert daemon.call("batch.list")["batches"] == []
    outsider = machine.connect("outsider")
    request = {"jobs": [{"argv": ["true"], "pool": "solo"}], "client": "c", "seq": 1}
    assert outsider.call("job.submit_many", **request)["refusal"]["reason"] == "denied"
    daemon.call("pool.update", pool="solo", allow=["outsider"])
    assert outsider.call("job.submit_many", **request)["ids"] == [1]


def test_jobs_that_a_user_runs_cannot_take_the_daemons_descriptors(machine, daemon):
    resource.prlimit(daemon.call("daemon.info")["pid"], resource.RLIMIT_NOFILE, (128, 128))
    daemon.call("pool.update", pool="shared", core_size=1, max_size=1, queue_capacity=0,
                rejection="caller-runs")
    daemon.submit(["sleep", "1000"], pool="shared")
    job = {"argv": ["true"], "pool": "shared", "caller_can_run": True}
    for name, share in [("first", 8), ("second", 4)]:
        client = machine.connect(name)
        replies = [client.reply(client.send("job.submit", **job)) for _ in range(128)]
        assert sum("result" in reply for reply in replies) == share
    machine.ctl("first", "run", "-p", "solo", "true")
    for each in daemon.call("job.list", state=["running"])["jobs"][1:]:
        daemon.call("job.report", id=each["id"], exit_code=0)


def test_a_user_cannot_put_off_a_stop_with_a_long_kill_grace(machine, daemon):
    words = ("-p", "solo", "--kill-grace", "6m", "true")
    for command in (["submit"], ["schedule", "add", "slow", *YEARLY]):
        assert "kill_grace" in machine.ctl("first", *command, *words, code=77).stderr
    daemon.ctl("run", *words)
    daemon.call("pool.update", pool="solo", defaults={"kill_grace": "6m"})
    machine.ctl("first", "run", *words)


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


def method_names():
    table = (ROOT / "daemon/api/methods.c").read_text()
    return set(re.findall(r'^ *\{"([a-z_.]+)", ', table, re.MULTILINE))


def attempts_on(ids, one):
    """For each method: what to send, and the error's reason or the result's members."""
    pool, job = {"pool": "shared"}, {"argv": ["true"], "pool": "shared"}
    tries = {
        "job.submit": [({**job, "after": [one]}, "not-found"),
                       ({**job, "after_any": ["@theirs"]}, "not-found"),
                       ({**job, "batch": "theirs:1"}, "not-found")],
        "job.submit_many": [({"jobs": [{**job, "after": [one]}]}, {"ids": []})],
        "job.list": [({}, {"jobs": []}), ({"order": "run"}, {"jobs": []}),
                     ({"batch": "theirs"}, "not-found")],
        "job.select": [({"all": True}, {"count": 0})],
        "job.await": [({"ids": ids}, {"total": 0})],
        "job.append": [({"id": one, "stream": "stdout", "offset": 0, "data": "x"}, "not-found")],
        "job.report": [({"id": one, "exit_code": 0}, "not-found")],
        "batch.open": [({"name": "theirs:1", "append": True, "halt": 1}, "not-found")],
        "batch.get": [({"batch": "theirs"}, "not-found")],
        "batch.list": [({}, {"batches": []})],
        "pool.list": [({}, {})],
        "pool.get": [(pool, {"worker_list": [], "running": 1})],
        "pool.wait": [(pool, {"running": 1})],
        "pool.stats": [(pool, {})],
        "job.timeline": [({}, {"rows": []})],
        "event.subscribe": [({"ids": [one]}, "not-found")],
        "daemon.info": [({}, {})],
    }
    for verb in ("get", "wait", "output", "why", "attend"):
        tries[f"job.{verb}"] = [({"id": each}, "not-found") for each in ids]
    for verb, more in [("cancel", {}), ("hold", {}), ("release", {}), ("retry", {}), ("prune", {}),
                       ("signal", {"signal": "KILL"}), ("set", {"set": {"priority": 9}})]:
        tries[f"job.{verb}"] = [({"ids": [one], **more}, "not-found"),
                                ({"ids": [[1, 99]], **more}, {"count": 0}),
                                ({"all": True, **more}, {"count": 0})]
    for verb in ("update", "reset", "pause", "resume", "prestart", "start", "shutdown"):
        tries[f"pool.{verb}"] = [(pool, "denied")]
    tries["schedule.add"] = [({**job, "name": "x", "every": 9, "user": "first"}, "denied"),
                             ({**job, "name": "x", "every": 9, "pool": "solo"}, "denied"),
                             ({**job, "name": "first/private", "every": 9}, "invalid")]
    tries["schedule.list"] = [({}, {"schedules": []}), ({"cursor": "0/"}, {"schedules": []})]
    for verb in ("get", "next", "remove", "pause", "resume", "run"):
        tries[f"schedule.{verb}"] = [({"name": name}, "not-found")
                                     for name in ("private", "first/private")]
    for verb in ("reload", "stop", "restart"):
        tries[f"daemon.{verb}"] = [({}, "denied")]
    return tries


def test_no_method_lets_a_second_user_at_the_firsts_jobs(machine, daemon):
    words = ("-p", "shared", "-b", "theirs", "-n", "private", "--key")
    ended = machine.submit("first", *words, "a", "-c", "echo private; exit 1")
    daemon.wait(ended)
    running = machine.submit("first", *words, "b", "sleep", "1000")
    held = machine.submit("first", *words, "c", "--hold", "true")
    machine.ctl("first", "schedule", "add", "private", "-p", "shared", *YEARLY, "true")
    before = daemon.call("job.list"), daemon.call("schedule.list")
    second = machine.connect("second")
    tries = attempts_on([ended, running, held], running)
    assert set(tries) == method_names(), "each method needs a try here"
    for method, cases in tries.items():
        for params, expected in cases:
            if isinstance(expected, str):
                assert second.error(method, **params).reason == expected, (method, params)
                continue
            result = second.call(method, **params)
            assert {key: result[key] for key in expected} == expected, (method, params)
            assert "private" not in json.dumps(result)
    assert (daemon.call("job.list"), daemon.call("schedule.list")) == before
    own = second.call("job.submit", pool="shared", argv=["true"], key="a", batch="theirs")
    assert "existing" not in own
    assert machine.connect("first").call("batch.get", batch="theirs")["total"] == 3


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


def test_events_are_only_of_ones_own_jobs_and_schedules(machine, daemon):
    second = machine.connect("second")
    second.send("event.subscribe")
    assert second.read()["params"]["event"]["type"] == "subscribed"
    daemon.wait(machine.submit("first", "-p", "shared", "true"))
    machine.ctl("first", "schedule", "add", "private", "-p", "shared", *YEARLY, "true")
    own = machine.submit("second", "-p", "shared", "true")
    assert second.read()["params"]["event"]["job"]["id"] == own
