"""What each of a root daemon's users may do, and what is kept from them."""

import json
import re
import resource
import stat

from harness import ROOT, SELDOM, wait_for
from harness.machine import POOLS

IDLE = ("--cron", SELDOM)


def test_a_pool_admits_only_root_and_its_allow(machine, daemon):
    for name, pool in [("second", "solo"), ("outsider", "shared"), ("first", "default")]:
        assert pool in machine.ctl(name, "submit", "-p", pool, "true", code=77).stderr
    assert daemon.run(["true"], pool="solo")["state"] == "succeeded"
    assert [job["user"] for job in daemon.call("job.list")["jobs"]] == ["root"]


def test_the_socket_is_open_to_others_only_while_a_pool_allows_them(machine, daemon):
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o666
    daemon.reload({})
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o600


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
    for command in (["submit"], ["schedule", "add", "slow", *IDLE]):
        assert "kill_grace" in machine.ctl("first", *command, *words, code=77).stderr
    daemon.ctl("run", *words)
    daemon.call("pool.update", pool="solo", defaults={"kill_grace": "6m"})
    machine.ctl("first", "run", *words)


def method_names():
    table = (ROOT / "daemon/api/handlers.h").read_text()
    return set(re.findall(r'^ *ROW\("([a-z_.]+)", ', table, re.MULTILINE))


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
        "job.open": [({"id": each, "attempt": 1}, "not-found") for each in ids],
        "job.share": [({"id": one, "stream": "stdout"}, "not-found")],
        "job.report": [({"id": one, "exit_code": 0}, "not-found")],
        "batch.open": [({"name": "theirs:1", "append": True, "halt": 1}, "not-found")],
        "batch.get": [({"batch": "theirs"}, "not-found"), ({"batch": "first/theirs"}, "invalid")],
        "job.keep": [({"first": 1, "batch": "first/theirs"}, "invalid"), ({"first": 1}, {})],
        "batch.resume": [({"batch": "theirs"}, "not-found"),
                         ({"batch": "first/theirs"}, "invalid")],
        "batch.items": [({"batch": "theirs"}, "not-found"), ({"batch": "first/theirs"}, "invalid")],
        "upload.keep": [({"upload": "theirs"}, "not-found"), ({"upload": "../theirs"}, "invalid")],
        "upload.append": [({"upload": "theirs", "offset": 1, "data": "x"}, "invalid")],
        "upload.share": [({}, {})],
        "batch.list": [({}, {"batches": []})],
        "pool.list": [({}, {})],
        "resource.list": [({}, {})],
        "pool.get": [(pool, {"worker_list": [], "running": 1})],
        "pool.wait": [(pool, {"running": 1})],
        "pool.stats": [(pool, {})],
        "job.timeline": [({}, {"rows": []})],
        "event.subscribe": [({"ids": [one]}, "not-found")],
        "daemon.info": [({}, {})],
        "job.last": [({}, "not-found")],
        "job.send": [({"id": each, "text": "x"}, "not-found") for each in ids],
    }
    for verb in ("get", "wait", "output", "why", "attend", "usage", "attach", "spec"):
        tries[f"job.{verb}"] = [({"id": each}, "not-found") for each in ids]
    for verb, more in [("cancel", {}), ("hold", {}), ("release", {}), ("retry", {}), ("prune", {}),
                       ("start", {}), ("pause", {}), ("resume", {}),
                       ("signal", {"signal": "KILL"}), ("set", {"set": {"priority": 9}})]:
        tries[f"job.{verb}"] = [({"ids": [one], **more}, "not-found"),
                                ({"ids": [[1, 99]], **more}, {"count": 0}),
                                ({"match": "*", **more}, {"count": 0}),
                                ({"all": True, **more}, {"count": 0})]
    for verb in ("add", "remove", "update", "reset", "pause", "resume", "prestart", "start",
                 "shutdown"):
        tries[f"pool.{verb}"] = [(pool, "denied")]
    tries["schedule.add"] = [({**job, "name": "x", "every": 9, "user": "first"}, "denied"),
                             ({**job, "name": "x", "every": 9, "pool": "solo"}, "denied"),
                             ({**job, "name": "first/private", "every": 9}, "invalid")]
    tries["schedule.add_many"] = [({"schedules": [params]}, reason)
                                  for params, reason in tries["schedule.add"]]
    tries["schedule.list"] = [({}, {"schedules": []}), ({"cursor": "0/"}, {"schedules": []})]
    for verb in ("get", "next", "remove", "pause", "resume", "run"):
        tries[f"schedule.{verb}"] = [({"name": name}, "not-found")
                                     for name in ("private", "first/private")]
    for verb in ("reload", "stop", "restart", "resume", "backup"):
        tries[f"daemon.{verb}"] = [({}, "denied")]
    tries["usage.get"] = [({"by": by}, {"usage": []}) for by in ("user", "pool", "name")]
    tries["job.list"] += [({"since": 1}, {"jobs": []}), ({"until": 4e9}, {"jobs": []}),
                          ({"user": "second"}, {"jobs": []})]
    for method in ("usage.get", "job.list", "job.select", "job.cancel", "job.timeline",
                   "job.prune", "event.subscribe"):
        tries[method] += [({"user": user}, "denied") for user in ("first", "61001", "nobody")]
    tries["pool.update"] += [({**pool, **change}, "denied") for change in
                             ({"fair": "none"}, {"shares": {"second": 9}}, {"ceilings": {}})]
    return tries


def test_no_method_lets_a_second_user_at_the_firsts_jobs(machine, daemon):
    words = ("-p", "shared", "-b", "theirs", "-n", "private", "--key")
    ended = machine.submit("first", *words, "a", "-c", "echo private; exit 1")
    daemon.wait(ended)
    running = machine.submit("first", *words, "b", "--tty", "sleep", "1000")
    wait_for(lambda: daemon.job(running)["pid"])
    held = machine.submit("first", *words, "c", "--hold", "true")
    machine.ctl("first", "schedule", "add", "private", "-p", "shared", *IDLE, "true")
    machine.connect("first").call("upload.append", upload="theirs", offset=0, data="private")
    daemon.call("pool.update", pool="shared", fair="user")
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


def test_a_user_has_large_input_and_blocks_too(machine):
    data = "line\n" * 300_000
    for words in (["run", "-i"], ["map", "--pipe", "--output"]):
        done = machine.ctl("first", *words, "-p", "shared", "cat", "/dev/stdin", input=data)
        assert done.stdout == data


def test_events_are_only_of_ones_own_jobs_and_schedules(machine, daemon):
    second = machine.connect("second")
    second.send("event.subscribe")
    assert second.read()["params"]["event"]["type"] == "subscribed"
    daemon.wait(machine.submit("first", "-p", "shared", "true"))
    machine.ctl("first", "schedule", "add", "private", "-p", "shared", *IDLE, "true")
    own = machine.submit("second", "-p", "shared", "true")
    assert second.read()["params"]["event"]["job"]["id"] == own
