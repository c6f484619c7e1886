"""Nothing that waits for a time is early by the stamps of its own record."""

import pytest

from harness import ms, wait_for

# Whether a fraction of a millisecond is lost depends on when the clocks tick, so each case repeats.
TIMES = 60


@pytest.fixture(autouse=True)
def quick_daemon(daemon):
    """A flush would hide an early start."""
    daemon.start({"daemon": {"sync": "periodic"}})


def test_a_fixed_delay_is_never_short(daemon):
    daemon.call("schedule.add", name="s", fixed_delay="3ms", argv=["true"])
    wait_for(lambda: daemon.call("schedule.get", name="s")["runs"] > TIMES, "the runs")
    runs = daemon.call("job.list", name="s")["jobs"]
    gaps = [ms(b["submitted_at"]) - ms(a["finished_at"]) for a, b in zip(runs, runs[1:])]
    assert min(gaps) >= 3


def test_a_delay_is_never_short(daemon):
    for _ in range(TIMES):
        record = daemon.run(["true"], delay="2ms")
        assert ms(record["started_at"]) - ms(record["submitted_at"]) >= 2


def test_a_retry_delay_is_never_short(daemon):
    for _ in range(TIMES // 2):
        job = daemon.run(["false"], retries=1, retry_delay="2ms")["id"]
        first, second = daemon.job(job)["attempts"]
        assert ms(second["started_at"]) - ms(first["finished_at"]) >= 2
