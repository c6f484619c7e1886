"""daemon.log_jobs, in the daemon's own log. test_service.py has the journal."""

import re

from harness import SELDOM, wait_for


def logged(daemon, last):
    wait_for(lambda: last in daemon.log_text(), last)
    return [re.sub(r"after \S+?,", "after T,", line.split(" ", 1)[1])
            for line in daemon.log_text().splitlines()]


def test_the_log_says_who_did_what_and_has_no_environment(machine, daemon):
    pools = {"default": {"allow": ["@team"]}}
    daemon.reload({"pools": pools})
    machine.ctl("first", "run", "true")
    daemon.reload({"daemon": {"log_jobs": True}, "pools": pools})
    job = machine.submit("first", "--hold", "-e", "KEY=hush", "echo", "a\n<3>forged")
    machine.ctl("first", "set", job, "--priority", "3")
    machine.ctl("second", "cancel", "--all")
    daemon.ctl("cancel", job)
    machine.ctl("second", "run", "-c", "exit 3", code=3)
    machine.ctl("second", "schedule", "add", "s", "--cron", SELDOM, "-e", "KEY=hush", "true")
    machine.ctl("second", "pool", "pause", "default", code=77)
    daemon.ctl("pool", "set", "default", "--worker-env", "KEY=hush", "--max-size", "9")
    lines = logged(daemon, "pool.update")
    assert [line for line in lines if line.startswith("job")] == [
        'job 2 of first was submitted to pool default: ["echo","a\\n<3>forged"]',
        'job 2 of first: set by first: {"priority":3}',
        "job 2 of first: cancel by root",
        "job 2 of first ended as cancelled: cancelled on request",
        'job 3 of second was submitted to pool default: ["/bin/sh","-c","exit 3","sh"]',
        "job 3 of second ended as failed after T, with exit code 3"]
    assert [line.split(":")[0] for line in lines if " asked for " in line] == [
        "second asked for schedule.add", "root asked for pool.update"]
    assert "hush" not in daemon.log_text() and "PATH" not in daemon.log_text()


def test_a_job_that_ends_with_no_daemon_is_logged_by_the_next(daemon, gate):
    daemon.start({"daemon": {"log_jobs": True}})
    held = gate()
    daemon.submit(held.argv + ["x" * 100_000])
    held.wait_started()
    daemon.kill()
    held.release()
    daemon.start()
    assert max(map(len, logged(daemon, "ended as succeeded"))) < 2200
