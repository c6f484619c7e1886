"""`retry` when the clock that stamped a job's end was ahead of the daemon's."""

import contextlib
import sqlite3


def test_a_job_that_ended_in_the_future_is_retried(daemon):
    job = daemon.start().run(["false"])["id"]
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database, database:
        database.execute("UPDATE jobs SET finished_at = finished_at + 3600000")
    assert daemon.start().call("job.retry", ids=[job])["count"] == 1
    assert daemon.wait(job)["attempt"] == 2
