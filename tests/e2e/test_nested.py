"""A job that waits for other jobs lends them its place, and lends it to no others."""

import pytest

from harness import wait_for


def pool(size, **settings):
    return {"pools": {"default": {"max_size": size, **settings}, "other": {"max_size": 1}}}


def nested(daemon, script, *args, **fields):
    """The script has poolctl as $P."""
    return daemon.submit(script, args=list(args), **fields,
                         env={**daemon.env, "P": str(daemon.ctl.program)})


@pytest.mark.parametrize("script", [
    "seq 5 | $P map --wait true",
    "seq 5 | $P map --output -j 1 echo",
    "$P run $P run $P run true",
    "$P logs -f $($P submit true)",
    "setsid -w $P run true",
    "$P run --after $($P submit --after $($P submit true) true) true",
    "$P run --after @$(seq 3 | $P map -j 1 true) true",
    "$P run --retries 1 --retry-delay 10ms -c 'test $POOLD_ATTEMPT = 2'",
    "$P run -p other $P run true",
])
def test_a_pool_full_of_jobs_that_wait_finishes(daemon, script):
    size = 1 if "other" in script else 2
    daemon.start(pool(size))
    daemon.call("pool.pause", pool="default")
    outer = [nested(daemon, script) for _ in range(size + 1)]
    daemon.call("pool.resume", pool="default")
    assert [daemon.wait(job)["state"] for job in outer] == ["succeeded"] * len(outer)
    assert daemon.pool()["workers"] <= size


@pytest.mark.parametrize("capacity", [0, 2])
def test_a_submit_that_would_wait_for_room_for_ever_is_let_in(daemon, capacity):
    daemon.start(pool(1, queue_capacity=capacity, rejection="block"))
    outer = nested(daemon, "seq 6 | $P map --output echo")
    assert daemon.wait(outer)["state"] == "succeeded"
    assert daemon.output(outer) == b"1\n2\n3\n4\n5\n6\n"


def test_a_submit_alone_borrows_no_place(daemon, gate):
    daemon.start(pool(1, queue_capacity=0, rejection="block"))
    held = gate()
    nested(daemon, f"$P submit true; {held.command}")
    held.wait_started()
    assert daemon.job(2)["state"] == "queued"


def test_a_place_under_a_batchs_limit_is_lent_too(daemon):
    daemon.start(pool(4))
    daemon.call("batch.open", name="b", limit=2)
    outer = [nested(daemon, "$P run -b b true", batch="b") for _ in range(3)]
    assert [daemon.wait(job)["state"] for job in outer] == ["succeeded"] * 3


def test_a_restart_finds_a_borrower_that_is_only_a_dependency(daemon, poolctl, gate):
    daemon.start(pool(1))
    inner = gate()
    outer = nested(daemon, '$P run --after @$(seq 2 | $P map "$@") true', *inner.argv)
    inner.wait_started()
    poolctl("daemon", "restart")
    wait_for(lambda: "lent its place to job 2" in poolctl("why", outer).stdout)
    daemon.reconnect()
    assert daemon.job(3)["state"] == "queued"
    inner.release(count=2)
    assert daemon.wait(outer)["state"] == "succeeded"


@pytest.mark.parametrize("crash", [False, True])
def test_the_place_goes_to_one_awaited_job_at_a_time(daemon, poolctl, gate, crash):
    daemon.start(pool(1))
    inner, bystander = gate(), gate()
    daemon.call("pool.pause", pool="default")
    outer = nested(daemon, 'seq 3 | $P map --wait "$@"', *inner.argv)
    other = daemon.submit(bystander.argv)
    daemon.call("pool.resume", pool="default")
    for count in 1, 2, 3:
        inner.wait_started(count)
        if crash:
            daemon.kill()
            daemon.start()
        job = other + count
        wait_for(lambda: f"lent its place to job {job}" in poolctl("why", outer).stdout)
        assert f"in the place of job {outer}" in poolctl("why", job).stdout
        assert [each.get("lent_by") for each in daemon.pool()["worker_list"]] == [None, outer]
        assert daemon.job(other)["state"] == "queued"
        inner.release()
    bystander.wait_started()
    assert daemon.job(outer)["state"] == "succeeded" and daemon.pool()["workers"] == 1


def test_a_borrower_that_outlives_its_lender_takes_the_place_over(daemon, gate):
    daemon.start(pool(1))
    inner = gate()
    outer = nested(daemon, '$P wait $($P submit "$@")', *inner.argv)
    inner.wait_started()
    other = daemon.submit(["true"])
    daemon.call("job.cancel", ids=[outer])
    daemon.wait(outer)
    daemon.wait_pool(workers=1, running=1, queued=1)
    inner.release()
    assert daemon.wait(other)["state"] == "succeeded"


def test_a_job_that_waits_for_itself_is_told(daemon):
    daemon.start()
    job = nested(daemon, "$P wait")
    wait_for(lambda: b"waits for itself" in daemon.output(job, "stderr"))
