"""Schedules, from poolctl and from the file."""

import pytest

from harness import SELDOM, ms, wait_for
from harness.crashing import fault, lines, wait_gone, wait_killed, worker_of
from harness.processes import wait_asleep

HOUR = 3_600_000


def file_with(**fields):
    return {"schedules": {"s": fields}}


def get(daemon, name="s"):
    return daemon.call("schedule.get", name=name)


def wait_schedule(daemon, **members):
    def matching():
        schedule = get(daemon)
        return members.items() <= schedule.items() and schedule

    return wait_for(matching, f"the schedule to have {members}")


def runs(daemon):
    return daemon.call("job.list", name="s")["jobs"]


def next_run(daemon):
    return ms(get(daemon)["next_run_at"])


def about(time):
    """An interval is kept by the boot clock, and each conversion to wall time cuts off a little."""
    return pytest.approx(time, abs=5)


def test_a_run_has_the_callers_context_and_no_listing_shows_it(daemon, poolctl):
    daemon.start()
    added = poolctl("schedule", "add", "s", "--every", "1h", "-e", "B=hunter3", "--", "sh", "-c",
                    'echo "$A $B $PWD $(umask)"', env={"A": "hunter2"}, umask=0o027)
    assert "not a service" in added.stderr
    job = wait_schedule(daemon, last_state="succeeded")["last_job"]
    assert daemon.output(job) == f"hunter2 hunter3 {daemon.folder} 0027\n".encode()
    table = poolctl("schedules").stdout
    assert "every 1h" in table and "succeeded" in table
    assert "hunter" not in table + str(poolctl.json("schedules")) + str(runs(daemon))
    times = [ms(each) for each in poolctl.json("schedule", "next", "s", "--count", 3)]
    assert [each - times[0] for each in times] == [0, HOUR, 2 * HOUR]
    assert len(poolctl("schedule", "next", "s").stdout.splitlines()) == 5


def test_a_service_gets_no_warning(daemon, poolctl, folder):
    daemon.start(env={"NOTIFY_SOCKET": str(folder / "notify")})
    assert "service" not in poolctl("schedule", "add", "s", "--cron", SELDOM, "true").stderr


@pytest.mark.parametrize("timing, gap", [("every", 0), ("fixed_delay", 30 - 2)])
def test_runs_never_overlap(daemon, timing, gap):
    daemon.start(file_with(argv=["sleep", "0.05"], missed="all", **{timing: "30ms"}))
    wait_for(lambda: get(daemon)["runs"] > 4)
    jobs = runs(daemon)[:4]
    for earlier, later in zip(jobs, jobs[1:]):
        assert ms(later["submitted_at"]) - ms(earlier["finished_at"]) >= gap


def test_no_policy_refuses_a_run(daemon, gate):
    held = gate()
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct"}}}).submit(held.argv)
    daemon.call("schedule.add", name="s", every="1h", argv=["true"], batch="nightly")
    job = wait_schedule(daemon, runs=1)["job"]
    assert (daemon.job(job)["state"], daemon.job(job)["batch"]) == ("queued", "nightly:1")
    held.release()
    wait_schedule(daemon, last_state="succeeded")


def test_reloads_restarts_and_edits_neither_add_nor_move_a_run(daemon):
    daemon.start(file_with(every="1h", command="echo one"))
    wait_schedule(daemon, last_state="succeeded")
    due = next_run(daemon)
    for step in range(10):
        daemon.reload(file_with(every="1h", command=f"echo {step // 2}"))
    daemon.restart(file_with(every="60m", command="echo two", missed="skip"))
    daemon.kill()
    daemon.start()
    assert next_run(daemon) == about(due) and len(runs(daemon)) == 1
    job = daemon.call("schedule.run", name="s")["id"]
    daemon.wait(job)
    assert daemon.output(job) == b"two\n" and next_run(daemon) == about(due)
    daemon.reload({})
    assert daemon.call("schedule.list")["schedules"] == []


@pytest.mark.build("faults")
def test_a_reboot_keeps_the_next_run(daemon):
    daemon.start(file_with(every="1h", initial_delay="30m", command="true"))
    due = next_run(daemon)
    daemon.stop()
    daemon.start(env=fault(daemon, "same-boot:1:fail"))
    assert next_run(daemon) == about(due) and runs(daemon) == []


@pytest.mark.build("faults")
@pytest.mark.parametrize("point", ["before-commit", "after-commit", "before-start", "heard-end"])
def test_a_crash_neither_doubles_nor_drops_a_run(daemon, folder, point):
    daemon.configure(file_with(every="1h", command=f"echo ran >>{folder}/ran"))
    daemon.launch(env=fault(daemon, f"{point}:1:kill"))
    wait_killed(daemon)
    daemon.start()
    wait_schedule(daemon, last_state="succeeded", job=None, runs=1)
    assert lines(folder / "ran") == ["ran"] and len(runs(daemon)) == 1


@pytest.mark.build("faults")
@pytest.mark.parametrize("commit", [2, 3, 4, 5])
def test_a_failed_commit_neither_doubles_nor_drops_a_run(daemon, folder, commit):
    daemon.configure(file_with(fixed_delay="10ms", command=f"echo $POOLD_JOB_ID >>{folder}/ran"))
    daemon.launch(env=fault(daemon, f"store-commit:{commit}:fail"))
    wait_for(lambda: len(lines(folder / "ran")) >= 5)
    assert "can be written again" in daemon.log_text()
    daemon.call("schedule.pause", name="s")
    count = wait_schedule(daemon, job=None)["runs"]
    assert lines(folder / "ran") == [str(job["id"]) for job in runs(daemon)]
    assert len(runs(daemon)) == count


def test_an_end_with_no_daemon_counts_from_when_it_was(daemon, gate):
    held = gate()
    daemon.start(file_with(fixed_delay="1h", argv=held.argv))
    worker = worker_of(held.wait_started())
    daemon.kill()
    held.release(code=3)
    wait_gone(worker.pid)
    schedule = wait_schedule(daemon.start(), last_state="failed")
    assert next_run(daemon) == about(ms(schedule["last_finished_at"]) + HOUR)


def test_a_failure_is_passed_over_or_visibly_stops_the_series(daemon, poolctl, folder):
    fields = {"every": "10ms", "command": f"echo >>{folder}/n; [ $(wc -l <{folder}/n) != 2 ]"}
    daemon.start(file_with(**fields, on_failure="stop"))
    assert wait_schedule(daemon, state="stopped")["runs"] == 2
    daemon.restart()
    assert "job 2 ended as failed" in poolctl("schedules").stderr
    daemon.reload(file_with(**{**fields, "command": "false"}))
    poolctl("schedule", "resume", "s")
    wait_for(lambda: get(daemon)["runs"] > 4)
    assert get(daemon)["last_state"] == "failed"


def test_only_a_final_failure_counts_and_a_cancel_is_none(daemon, poolctl):
    daemon.start(file_with(every="1h", command="false", retries=1, retry_delay="1h",
                           on_failure="stop"))
    job = wait_schedule(daemon, runs=1)["job"]
    daemon.wait_state(job, "waiting")
    assert f"job {job} has not ended" in poolctl("schedule", "run", "s", code=75).stderr
    poolctl("cancel", job)
    daemon.call("job.prune", ids=[job])
    wait_schedule(daemon, state="active", last_state="cancelled", job=None)


def test_a_pool_that_is_closed_or_gone_suspends_it(daemon):
    config = {"pools": {"p": {}}}
    daemon.start(config).call("pool.shutdown", pool="p")
    daemon.call("schedule.add", name="s", pool="p", every="10ms", argv=["true"])
    daemon.run(["true"], delay="50ms")
    assert "shut down" in wait_schedule(daemon, state="suspended", runs=0)["reason"]
    daemon.call("pool.start", pool="p")
    assert wait_schedule(daemon, last_state="succeeded")["missed_runs"] >= 4
    daemon.reload({})
    count = wait_schedule(daemon, state="suspended")["runs"]
    daemon.run(["true"], delay="50ms")
    assert get(daemon)["runs"] == count
    daemon.reload(config)
    wait_for(lambda: get(daemon)["runs"] > count)


def test_a_schedule_added_again_waits_for_the_run_of_the_removed_one(daemon, poolctl, gate):
    held = gate()
    daemon.start().call("schedule.add", name="s", every="1h", argv=held.argv)
    held.wait_started()
    assert "goes on" in poolctl("schedule", "rm", "s").stderr
    poolctl("schedule", "pause", "s", code=66)
    daemon.call("schedule.add", name="s", every="1h", argv=["true"])
    daemon.run(["true"], delay="10ms")
    assert len(runs(daemon)) == 1
    held.release()
    wait_for(lambda: len(runs(daemon)) == 2)


def test_who_may_change_a_schedule(daemon, poolctl):
    daemon.start({"schedules": {"f": {"cron": SELDOM, "command": "true"}}})
    assert str(daemon.config) in poolctl("schedule", "rm", "f", code=64).stderr
    poolctl("schedule", "add", "f", "--replace", "--every", "1h", "true", code=64)
    poolctl("schedule", "pause", "f")
    add = ["schedule", "add", "s", "--every", "1h", "--initial-delay", "1h"]
    poolctl(*add, "true")
    due = next_run(daemon)
    poolctl(*add, "true")
    assert "replace" in poolctl(*add, "false", code=64).stderr
    poolctl(*add, "--replace", "false")
    assert next_run(daemon) == about(due)
    daemon.restart()
    assert (get(daemon, "f")["state"], get(daemon)["argv"]) == ("paused", ["false"])


BAD = [
    ({"cron": "61 * * * *"}, "cron: minute"),
    ({"cron": "0 0 30 2 *"}, "cron: it can never fire"),
    ({"cron": "@daily", "timezone": "Mars/Olympus"}, "timezone: "),
    ({"cron": "@daily", "initial_delay": 5}, "initial_delay: "),
    ({"cron": "@daily", "every": 5}, "only one of"),
    ({"every": 0}, "every: 0"),
    ({"fixed_delay": "0s"}, "fixed_delay: 0"),
    ({"every": 5, "timezone": "UTC"}, "timezone: "),
    ({}, "needs every, fixed_delay or cron"),
    ({"every": 5, "batch": "b:1"}, "batch: "),
    *(({"every": 5, key: value}, f"{key}: does not go") for key, value in
      {"key": "k", "after": ["1"], "hold": True, "delay": 5, "at": "@5"}.items()),
]


def test_a_bad_schedule_is_refused_by_its_field(daemon):
    daemon.start()
    for fields, message in BAD:
        error = daemon.rpc.error("schedule.add", name="s", command="true", **fields)
        assert error.reason == "invalid" and message in error.message
        daemon.configure(file_with(command="true", **fields))
        (line,) = daemon.rpc.error("daemon.reload").data["errors"]
        assert message in line and line.startswith(f"{daemon.config}:")
    daemon.configure(file_with(every=5, command="true", pool="none"))
    assert "pool: " in daemon.rpc.error("daemon.reload").message
    assert daemon.call("schedule.list") == {"schedules": [], "cursor": None}


@pytest.mark.build("release")
def test_ten_thousand_are_listed_and_cause_no_wake_up(daemon, poolctl):
    zones = ["Europe/Berlin", "Asia/Tokyo", "America/Lima"]
    names = [f"s{number:04}" for number in range(10000)]
    daemon.start("schedules:\n" + "".join(
        f"  {name}: {{cron: {SELDOM}, timezone: {zones[number % 3]}, command: ':'}}\n"
        for number, name in enumerate(names)))
    assert [each["name"] for each in poolctl.json("schedules")] == names
    assert "10000" in daemon.rpc.error("schedule.add", name="s", every=5, command=":").message
    daemon.submit(["true"], delay="1h")
    wait_asleep(daemon.pid, seconds=1.2)


def test_jitter_and_tilde_are_steady_for_a_schedule_and_differ_between_them(daemon, sandbox):
    def times(each):
        return [ms(each.call("schedule.next", name=f"s{n}")["times"][0]) for n in range(24)]

    timings = [{"cron": "0 0 29 2 *", "jitter": "20m"}, {"cron": "0~19 0 29 2 *"}]
    config = {"schedules": {f"s{n}": {"command": "true", "timezone": "UTC", **timings[n % 2]}
                            for n in range(24)}}
    first = times(daemon.start(config))
    for half in (first[::2], first[1::2]):
        assert len(set(half)) > 2 and all(time % (24 * HOUR) < HOUR / 3 for time in half)
    daemon.kill()
    assert times(daemon.start()) == times(sandbox.daemon().start(config)) == first


def test_a_reboot_schedule_in_the_file_runs_at_the_first_start_only(daemon):
    config = file_with(cron="@reboot", command="true")
    wait_schedule(daemon.start(config), last_state="succeeded", next_run_at=None)
    config["schedules"]["later"] = config["schedules"]["s"]
    daemon.restart(config)
    assert [get(daemon, name)["runs"] for name in ("s", "later")] == [1, 0]
