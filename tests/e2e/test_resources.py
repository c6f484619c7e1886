"""Jobs that ask for CPUs, memory, GPUs and named resources."""

import json
import os

import psutil
import pytest

from harness import alive, wait_for
from harness.processes import wait_asleep

RESOURCES = {"cpus": 4, "memory": "1G", "gpus": ["a", "b"], "db": 1}
POOLS = {"default": {"max_size": 8}, "other": {"max_size": 8}}
CARDS = 'echo "$CUDA_VISIBLE_DEVICES $ROCR_VISIBLE_DEVICES $HIP_VISIBLE_DEVICES"'


def config(**resources):
    return {"resources": {**RESOURCES, **resources}, "pools": POOLS}


def states(daemon, *jobs):
    return [daemon.job(job)["state"] for job in jobs]


def resources(daemon):
    return {each["name"]: each for each in daemon.call("resource.list")["resources"]}


def why(daemon, job):
    return daemon.call("job.why", id=job)


@pytest.mark.parametrize("flag, value, name, shown", [
    ("--cpus", "2.5", "cpus", "2.5 CPUs"),
    ("--memory", "600M", "memory", "600MiB of memory"),
    ("--gpus", "2", "gpus", "2 GPUs"),
    ("--uses", "db", "db", "1 of db"),
])
def test_two_jobs_that_do_not_fit_together_take_turns(daemon, poolctl, gate, flag, value, name,
                                                      shown):
    daemon.start(config())
    held = gate()
    first = poolctl.submit(flag, value, "--", *held.argv)
    second = poolctl.submit("-p", "other", flag, value, "true")
    assert daemon.run("true")["state"] == "succeeded"
    found = why(daemon, second)
    assert (found["cause"], found["resource"]) == ("resources", name)
    assert f"needs {shown}" in found["reason"] and f"job {first} holds {shown}" in found["reason"]
    assert [holder["job"] for holder in resources(daemon)[name]["holders"]] == [first]
    assert f": job {first} (" in poolctl("resources").stdout
    assert daemon.job(second)["reason"] == "waiting for resources"
    held.release()
    assert daemon.wait(second)["started_at"] >= daemon.job(first)["finished_at"]
    assert resources(daemon)[name]["used"] == 0


@pytest.mark.parametrize("words, message", [
    ("--cpus 4.5", "this daemon has 4 CPUs"),
    ("--memory 2G", "this daemon has 1GiB of memory"),
    ("--memory 1073741825", "1GiB of memory (1073741824 bytes)"),
    ("--gpus 3", "this daemon has 2 GPUs"),
    ("--uses db=2", "this daemon has 1 of db"),
    ("--uses dv", 'no "dv"; use db'),
    ("--uses cpus=2", "--cpus"),
    ("--uses db=x", "not a whole number"),
    ("--memory 4000", "a bare number is bytes"),
    ("--gpus 1.5", "neither whole cards"),
    ("--cpus 0,5", "such as 4 or 0.5"),
])
def test_what_can_never_fit_is_refused(daemon, poolctl, words, message):
    daemon.start(config())
    for command in (["submit"], ["map"], ["schedule", "add", "s", "--every", "1h"]):
        assert message in poolctl(*command, *words.split(), "true", code=64).stderr
    assert daemon.count(all=True) == 0
    job = daemon.submit("true", hold=True)
    assert message in poolctl("set", job, *words.split(), code=64).stderr


def test_a_small_job_passes_only_if_it_cannot_delay_a_large_one(daemon, gate):
    daemon.start(config())
    held = gate()
    daemon.submit(held.argv, cpus=2, timeout="1h")
    large = daemon.submit("true", cpus=4)
    small = daemon.submit("true", cpus=1, pool="other")
    assert daemon.run("true", cpus=1, timeout="10m")["state"] == "succeeded"
    assert f"reserved for job {large}" in why(daemon, small)["reason"]
    assert "by the others' timeouts fits at" in why(daemon, large)["advice"]
    held.release()
    assert daemon.wait(small)["started_at"] >= daemon.job(large)["finished_at"]


def test_a_job_is_told_its_cpus_and_cards(daemon, gate):
    daemon.start(config())

    def told(**fields):
        job = daemon.run(f"{CARDS} $POOLD_CPUS", env={"CUDA_VISIBLE_DEVICES": "own"}, **fields)
        return daemon.output(job["id"]).decode().split()

    assert told() == ["own"] and told(gpus=0) == [] and told(cpus=1.5) == ["own", "2"]
    assert told(gpus=2) == ["a,b", "a,b", "0,1"]
    daemon.submit(gate().argv, gpus=0.5)
    assert told(gpus=1) == ["b", "b", "0"] and told(gpus=0.5) == ["a", "a", "0"]


def test_holdings_and_the_queue_survive_a_kill(daemon, gate):
    daemon.start(config())
    early, late = gate(), gate()
    first = daemon.submit(early.argv, gpus=1)
    second = daemon.submit(late.argv, gpus=1, cpus=3, uses={"db": 1}, memory="auto")
    late.wait_started()
    early.release()
    daemon.wait(first)
    queued = daemon.submit(CARDS, gpus=1, cpus=2)
    before = resources(daemon)
    daemon.kill()
    daemon.start()
    assert resources(daemon) == before and before["gpus"]["holders"][0]["ids"] == ["b"]
    assert states(daemon, second, queued) == ["running", "queued"]
    assert daemon.run("true", gpus=1)["gpu_ids"] == ["a"]
    late.release()
    assert daemon.wait(queued)["state"] == "succeeded"
    assert daemon.job(second)["peak_memory_bytes"] > 0


def test_many_short_jobs_never_share_a_card_or_a_lock_through_kills(daemon):
    daemon.start(config())
    line = ('set -e; for it in $LOCK $CUDA_VISIBLE_DEVICES; do mkdir "in-$it"; done; '
            'for it in $LOCK $CUDA_VISIBLE_DEVICES; do rmdir "in-$it"; done')
    kinds = [{"gpus": 1}, {"uses": "db", "env": {"LOCK": "db"}}, {}, {"gpus": 1, "pool": "other"}]
    ids = daemon.submit_many(kinds * 150, command=line)
    for done in (100, 250, 400):
        wait_for(lambda: daemon.count(state=["succeeded", "unsuccessful"]) >= done)
        daemon.kill()
        daemon.start()
    assert daemon.call("job.await", ids=[[ids[0], ids[-1]]])["states"] == {"succeeded": 600}


def test_a_reload_changes_what_there_is(daemon, gate):
    daemon.start(config())
    held = gate()
    daemon.submit(held.argv, gpus=1, uses=["db"])
    waiting = daemon.submit("true", uses="db")
    daemon.reload({"resources": {"gpus": ["c", "a"]}, "pools": POOLS})
    assert "now has only 0 of db" in why(daemon, waiting)["reason"]
    assert daemon.run("true", gpus=1)["gpu_ids"] == ["c"]
    both = daemon.submit("true", gpus=2)
    daemon.reload(config(db=2, gpus=["c", "a"]))
    assert daemon.wait(waiting)["state"] == "succeeded" and states(daemon, both) == ["queued"]
    held.release()
    assert daemon.wait(both)["gpu_ids"] == ["c", "a"]


@pytest.mark.parametrize("visible, said, ids", [
    ("4, GPU-7f,-1,5", {}, ["4", "GPU-7f"]),
    ("", {}, []),
    ("4,5,6", {"gpus": 2}, ["4", "5"]),
    ("1", {"gpus": 3}, ["1", "0", "2"]),
])
def test_the_defaults_are_what_the_daemon_may_use(daemon, visible, said, ids):
    daemon.start({"resources": said}, env={"CUDA_VISIBLE_DEVICES": visible},
                 preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))
    found = resources(daemon)
    assert found["gpus"]["ids"] == ids and 0 < found["cpus"]["total"] <= 1
    assert 0 < found["memory"]["total"] <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def test_needs_come_from_defaults_files_schedules_and_set(daemon, poolctl, gate):
    daemon.start({
        "resources": RESOURCES,
        "pools": {"default": {"defaults": {"cpus": 0.5, "memory": "auto", "uses": ["db"]}}},
        "schedules": {"s": {"every": "1h", "initial_delay": "1h", "argv": ["true"], "gpus": 1,
                            "uses": {"db": 1}}}})

    def needs(job):
        return [daemon.job(job)[key] for key in ("cpus", "memory", "gpus", "uses")]

    assert needs(daemon.call("schedule.run", name="s")["id"]) == [0.5, "auto", 1, {"db": 1}]
    line = {"argv": gate().argv, "cpus": 4, "memory": "10M", "uses": {}}
    poolctl("submit", "--file", "-", input=json.dumps(line))
    assert needs(2) == [4, 10 << 20, None, {}]
    daemon.wait_state(2, "running")
    job = daemon.submit("true")
    poolctl("set", job, "--memory", "20M", "--uses", "")
    daemon.kill()
    daemon.start()
    assert needs(job) == [0.5, 20 << 20, None, {}] and states(daemon, job) == ["queued"]
    assert "0.5" in poolctl("show", job).stdout
    poolctl("set", job, "--cpus", "0")
    assert daemon.wait(job)["state"] == "succeeded"


@pytest.mark.parametrize("policy", ["abort", "caller-runs"])
def test_a_job_that_does_not_fit_needs_room_in_the_queue(daemon, poolctl, gate, policy):
    daemon.start({"resources": RESOURCES,
                  "pools": {"default": {"max_size": 4, "queue_capacity": 1, "rejection": policy}}})
    daemon.submit_many([{}] * 2, argv=gate().argv, uses="db")
    words = ("--uses", "db", "--memory", "auto", "-b", "b", "true")
    assert "not free now" in poolctl("submit", *words, code=75).stderr
    assert poolctl.json("batches") == []
    poolctl("run", "true")


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize("pools", [["default"], ["other"], ["default", "default"],
                                   ["other", "default"]], ids=" then ".join)
def test_a_job_lends_what_it_holds_to_one_that_it_waits_for(daemon, poolctl, size, pools):
    daemon.start({**config(), "pools": {name: {"max_size": size} for name in POOLS}})
    needs = ("--cpus", "4", "--gpus", "2", "--uses", "db")
    between = [word for pool in pools for word in (poolctl.program, "run", "-p", pool)]
    assert poolctl("run", *needs, *between, *needs, "-c", CARDS).stdout.startswith("a,b ")


def test_a_job_that_waits_no_longer_lends_nothing(daemon, poolctl, gate):
    daemon.start({**config(), "pools": {"default": {"max_size": 1}}})
    outer, middle, ctl = gate(), gate(), poolctl.program
    inner = f"({middle.command}); {ctl} run --uses db true"
    daemon.submit(f'{ctl} run -c "$1" & echo $! >waiter; {outer.command}', args=[inner], uses="db")
    middle.wait_started()
    outer.wait_started()
    waiter = psutil.Process(int((daemon.folder / "waiter").read_text()))
    waiter.kill()
    wait_for(lambda: not alive(waiter.pid))
    middle.release()
    wait_for(lambda: daemon.count(all=True) == 3)
    wait_asleep(daemon.pid, seconds=1)
    assert why(daemon, 3)["resource"] == "db"
    outer.release()
    assert daemon.wait(3)["state"] == "succeeded"


@pytest.mark.parametrize("child", ["--cpus 1", ""])
def test_only_what_a_holder_waits_for_passes_a_reservation(daemon, poolctl, gate, child):
    daemon.start({**config(), "pools": {**POOLS, "other": {"max_size": 1}}})
    held, awaited = gate(), gate()
    line = f'({held.command}); {poolctl.program} run -p other {child} -c "$1"'
    outer = daemon.submit(line, args=[awaited.command], cpus=2)
    large = daemon.submit("true", cpus=4, pool="other")
    held.release()
    awaited.wait_started()
    later = daemon.submit("true", cpus=1)
    assert states(daemon, later) == ["queued"]
    awaited.release()
    assert daemon.wait(later)["started_at"] >= daemon.job(large)["finished_at"]
    assert states(daemon, outer, large) == ["succeeded"] * 2


def test_the_child_of_a_job_that_holds_nothing_keeps_to_reservations(daemon, poolctl, gate):
    daemon.start(config())
    held = gate()
    daemon.submit(held.argv, cpus=1)
    large = daemon.submit("true", cpus=4)
    daemon.submit([str(poolctl.program), "run", "--cpus", "1", "true"])
    wait_for(lambda: daemon.count(all=True) == 4)
    wait_asleep(daemon.pid, seconds=1)
    assert f"reserved for job {large}" in why(daemon, 4)["reason"]
    held.release()
    assert daemon.wait(3)["state"] == "succeeded"


def test_nothing_is_kept_for_a_job_whose_pools_next_start_is_far_off(daemon):
    daemon.start({**config(), "pools": {**POOLS, "other": {"rate": "1/h"}}})
    holder = daemon.submit("sleep 1000", cpus=1, pool="other")
    daemon.submit("true", cpus=4, pool="other")
    daemon.call("job.cancel", ids=[holder])
    assert daemon.run("true", cpus=1)["state"] == "succeeded"


def test_a_passing_jobs_hooks_count_as_its_time(daemon, gate):
    daemon.start({**config(), "pools": {**POOLS, "other": {
        "hooks": {"after": "true", "timeout": "2h"}}}})
    daemon.submit(gate().argv, cpus=2, timeout="1h")
    daemon.submit("true", cpus=4)
    assert states(daemon, daemon.submit("true", cpus=1, timeout=1, pool="other")) == ["queued"]


def test_a_user_learns_who_holds_a_resource_but_not_which_job(machine, daemon):
    daemon.submit("sleep 1000", cpus=1, memory=resources(daemon)["memory"]["total"])
    job = machine.submit("first", "-p", "shared", "--memory", "1M", "true")
    first = machine.connect("first")
    assert "a job of root holds" in first.call("job.why", id=job)["reason"]
    assert first.call("resource.list")["resources"][0]["holders"] == [
        {"job": None, "user": "root", "amount": 1}]


def test_metrics_and_completion_have_them(daemon, poolctl, gate):
    daemon.start(config())
    daemon.submit(gate().argv, cpus=1.5)
    lines = poolctl("metrics").stdout.splitlines()
    assert 'poold_resource_used{resource="cpus"} 1.5' in lines
    assert 'poold_resource_capacity{resource="memory"} 1073741824' in lines
    user = daemon.job(1)["user"]
    assert f'poold_resource_held{{resource="cpus",user="{user}"}} 1.5' in lines
    assert "db" in poolctl("__complete", "submit", "--uses", "").stdout.split()
    assert "auto" in poolctl("__complete", "submit", "--memory", "").stdout.split()


def test_a_config_that_asks_for_too_much_says_so(daemon, poolctl):
    daemon.start(config())
    greedy = {"pools": {"default": {}, "other": {"defaults": {"gpus": 3}}},
              "schedules": {"s": {"every": "1h", "argv": ["true"], "cpus": 5}}}
    pool, schedule = daemon.reload({**config(), **greedy})["warnings"]
    assert pool.startswith("pool other") and schedule.startswith("schedule s is suspended")
    assert "the pool's defaults.gpus" in poolctl("submit", "-p", "other", "true", code=64).stderr
    found = daemon.call("schedule.get", name="s")
    assert (found["state"], found["runs"]) == ("suspended", 0) and "5 CPUs" in found["reason"]
    daemon.reload({**config(cpus=5), **greedy})
    wait_for(lambda: daemon.count(name="s", state=["succeeded"]))


@pytest.mark.parametrize("text, code, message", [
    ("{gpus: [0, 0]}", 78, "0 is listed twice"),
    ('{gpus: "0,1"}', 78, "list their ids as in [0, 1]"),
    ("{gpus: [a b]}", 78, "not a device's id"),
    ("{gpus: [0-3]}", 78, "list each"),
    ("{mem: 8G}", 78, 'did you mean "memory"'),
    ("{memory: 64}", 78, "a bare number is bytes"),
    ("{db: many}", 78, "not a whole number"),
    ("{db: }", 78, "not a whole number"),
    ("{db: [1]}", 78, "expected one number"),
    ("[cpus]", 78, "not a list"),
    ("{gpu: 2}", 0, 'did you mean "gpus"'),
])
def test_mistakes_in_the_config_are_named(daemon, text, code, message):
    done = daemon.check(f"resources: {text}\n")
    assert done.returncode == code and message in done.stderr
