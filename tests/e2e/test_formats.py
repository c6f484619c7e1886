"""State folders of every released format open, with nothing lost. make_fixture.py makes them."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from harness.notices import wait_told
from make_fixture import FORMATS, assert_holds

FIXTURES = sorted(FORMATS.iterdir())


def restore(daemon, fixture):
    daemon.state.mkdir(0o700)
    shutil.copytree(fixture / "logs", daemon.state / "logs")
    for mark in fixture.glob("poold.mark"):
        shutil.copy(mark, daemon.state)
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        database.executescript((fixture / "poold.sql").read_text())
        for table in ["jobs", "batches", "schedules", *["notices"] * (int(fixture.name) >= 7)]:
            database.execute(f"UPDATE {table} SET uid = ?", [daemon.state.stat().st_uid])
        database.commit()
    (daemon.folder / "told").mkdir()
    daemon.start((fixture / "poold.yaml").read_text())
    return json.loads((fixture / "expected.json").read_text())


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_records_output_and_pools_are_as_they_were(daemon, fixture):
    expected = restore(daemon, fixture)
    for job, output in zip(expected["jobs"], expected["output"], strict=True):
        found = daemon.call("job.get", id=job["id"], env=True)
        if job["state"] == "running":
            assert found["state"] == "lost"
        else:
            assert_holds(found, job)
        assert [daemon.output(job["id"], name).decode() for name in ("stdout", "stderr")] == output
    for pool in expected["pools"]:
        found = daemon.pool(pool["name"])
        assert_holds(found, pool)
        assert found["completed"] == pool["completed"] + pool["running"]
    assert_holds(daemon.call("batch.list")["batches"], expected["batches"])
    assert_holds(daemon.call("schedule.list")["schedules"], expected["schedules"])


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_work_goes_on(daemon, fixture):
    expected = restore(daemon, fixture)
    queue = [job["id"] for job in daemon.call("job.list", pool="paused", order="run")["jobs"]]
    daemon.call("pool.resume", pool="paused")
    daemon.call("job.await", ids=queue)
    assert list(map(daemon.output, queue)) == [b"first env input\n", b"second env input\n"]
    [last] = daemon.call("job.list", name="last", state=["waiting"])["jobs"]
    assert daemon.call("job.release", name="held")["count"] == 1
    assert daemon.wait(last["id"])["state"] == "succeeded"
    assert daemon.call("job.last")["id"] == expected["jobs"][-1]["id"]
    assert daemon.submit("echo out; echo err >&2", key="once") == 1
    assert daemon.run(["true"])["id"] == expected["jobs"][-1]["id"] + 1
    run = daemon.wait(daemon.call("schedule.run", name="cron")["id"])
    assert daemon.output(run["id"]) == b"cron\n"


@pytest.mark.parametrize("fixture", FIXTURES[5:], ids=lambda path: path.name)
def test_a_batch_knows_its_items(daemon, fixture):
    restore(daemon, fixture)
    assert daemon.call("batch.items", batch="items")["items"] == ["pruned", "kept"]


@pytest.mark.parametrize("fixture", FIXTURES[6:], ids=lambda path: path.name)
def test_a_notice_that_was_owed_is_sent(daemon, fixture):
    restore(daemon, fixture)
    wait_told(daemon)
    assert (daemon.folder / "told/env").read_text() == "owed\n"


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_schedule_knows_its_last_success(daemon, fixture):
    restore(daemon, fixture)
    schedule = daemon.call("schedule.get", name="rate")
    run = daemon.job(schedule["last_job"])
    assert (schedule["last_started_at"], schedule["last_success_at"]) == (
        run["started_at"], run["finished_at"])


def test_todays_format_has_a_fixture(daemon):
    daemon.start().stop()
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        assert FORMATS / str(database.execute("PRAGMA user_version").fetchone()[0]) in FIXTURES
