"""How a pool admits jobs and sizes itself, beyond what the JDK's traces show."""

import subprocess
import sys

import pytest

from harness import alive, wait_for

FOREVER = ["sleep", "600"]


def start(daemon, **settings):
    daemon.start({"pools": {"default": settings}})


def worker_pids(daemon):
    return [worker["pid"] for worker in daemon.pool()["worker_list"]]


def submit_blocked(daemon, name):
    """Returns the connection and the request, once the daemon holds it."""
    blocked = daemon.pool()["blocked"]
    client = daemon.connect()
    request = client.send("job.submit", **daemon.params(f"echo {name} >>order", name=name))
    daemon.wait_pool(blocked=blocked + 1)
    return client, request


@pytest.mark.parametrize("capacity", [0, 1])
def test_block_serves_submitters_in_order_and_forgets_one_that_left(daemon, gate, capacity):
    start(daemon, max_size=1, queue_capacity=capacity, rejection="block")
    held = gate()
    for _ in range(1 + capacity):
        daemon.submit(held.argv)
    waiting = {name: submit_blocked(daemon, name) for name in "abcd"}
    waiting.pop("b")[0].close()
    daemon.wait_pool(blocked=3)
    held.release(count=1 + capacity)
    for client, request in waiting.values():
        daemon.wait(client.result(request)["id"])
    assert (daemon.folder / "order").read_text().split() == ["a", "c", "d"]
    assert daemon.call("job.list", name="b")["jobs"] == []


def test_a_blocked_submitter_gets_in_when_a_job_is_cancelled_or_the_queue_grows(daemon):
    start(daemon, max_size=1, queue_capacity=1, rejection="block")
    daemon.submit(FOREVER)
    queued = daemon.submit(FOREVER)
    (first, request), (second, other) = submit_blocked(daemon, "a"), submit_blocked(daemon, "b")
    daemon.call("job.cancel", ids=[queued])
    assert first.result(request)["outcome"] == "accepted"
    assert not second.answered(other)
    daemon.call("pool.update", pool="default", queue_capacity=2)
    assert second.result(other)["outcome"] == "accepted"


def test_shutdown_rejects_blocked_submitters(daemon):
    start(daemon, max_size=1, queue="direct", rejection="block")
    daemon.submit(FOREVER)
    client, request = submit_blocked(daemon, "a")
    daemon.call("pool.shutdown", pool="default")
    assert client.reply(request)["error"]["data"]["reason"] == "rejected"


def test_an_evicted_job_wakes_its_waiter(daemon):
    start(daemon, max_size=1, queue_capacity=1, rejection="discard-oldest")
    daemon.submit(FOREVER)
    victim = daemon.submit(FOREVER)
    request = daemon.rpc.send("job.wait", id=victim)
    assert daemon.call("job.submit", argv=FOREVER, cwd="/")["evicted"] == [victim]
    assert daemon.rpc.result(request)["state"] == "discarded"


def test_priority_orders_the_queue_and_needs_a_priority_queue(daemon):
    daemon.start({"pools": {"default": {"max_size": 1}, "plain": {"queue": "fifo"}}})
    daemon.call("pool.pause", pool="default")
    jobs = [daemon.submit(f"echo {name} >>order", priority=priority)
            for name, priority in zip("abcde", [0, 5, -1, 5, 0])]
    daemon.call("pool.resume", pool="default")
    daemon.call("job.await", ids=jobs)
    assert (daemon.folder / "order").read_text().split() == list("bdaec")
    assert "priority" in daemon.rpc.error("job.submit", argv=["true"], pool="plain",
                                          priority=1).message


def test_a_caller_that_dies_loses_its_job(daemon):
    start(daemon, max_size=1, queue="direct", rejection="caller-runs")
    daemon.submit(FOREVER)
    assert daemon.rpc.error("job.submit", argv=["true"]).reason == "rejected"
    caller = """if True:
        import json, socket, sys
        link = socket.socket(socket.AF_UNIX)
        link.connect(sys.argv[1])
        link.sendall(b'{"jsonrpc":"2.0","id":1,"method":"job.submit",'
                     b'"params":{"argv":["true"],"caller_can_run":true}}\\n')
        print(json.loads(link.makefile().readline())["result"]["id"])
    """
    job = int(subprocess.check_output([sys.executable, "-c", caller, daemon.socket]))
    assert daemon.wait(job)["state"] == "lost"


def test_eager_grows_before_it_queues(daemon):
    start(daemon, core_size=1, max_size=3, growth="eager")
    for _ in range(5):
        daemon.submit(FOREVER)
    daemon.wait_pool(workers=3, running=3, queued=2)
    pool = daemon.call("pool.update", pool="default", max_size=4)
    assert (pool["running"], pool["queued"]) == (4, 1)


@pytest.mark.parametrize("core_timeout, left", [(False, 1), (True, 0)])
def test_keep_alive_ends_the_surplus_processes(daemon, gate, core_timeout, left):
    start(daemon, core_size=1, max_size=3, queue="direct", keep_alive="50ms",
          core_timeout=core_timeout)
    held = gate()
    for _ in range(3):
        daemon.submit(held.argv)
    pids = worker_pids(daemon)
    held.release(count=3)
    wait_for(lambda: sum(map(alive, pids)) == left, "workers to retire")
    daemon.wait_pool(workers=left, largest=3, completed=3)
    assert daemon.run(["true"])["state"] == "succeeded"


def test_prestart_starts_the_core_workers(daemon):
    daemon.start({"pools": {"default": {"core_size": 2, "prestart": True},
                            "lazy": {"core_size": 3}}})
    assert [alive(pid) for pid in worker_pids(daemon)] == [True, True]
    assert daemon.pool("lazy")["workers"] == 0
    assert daemon.call("pool.prestart", pool="lazy")["workers"] == 3


def test_a_paused_pool_queues_to_capacity_and_then_rejects(daemon):
    start(daemon, max_size=2, queue_capacity=1, rejection="caller-runs")
    assert daemon.call("pool.pause", pool="default")["state"] == "paused"
    job = daemon.submit(["true"])
    assert daemon.rpc.error("job.submit", argv=["true"], caller_can_run=True).reason == "rejected"
    assert daemon.job(job)["state"] == "queued"
    daemon.call("pool.resume", pool="default")
    assert daemon.wait(job)["state"] == "succeeded"


def test_shutdown_runs_the_queue_out_and_start_reopens(daemon, gate):
    start(daemon, max_size=1)
    held = gate()
    jobs = [daemon.submit(held.argv) for _ in range(2)]
    [worker] = worker_pids(daemon)
    assert daemon.call("pool.shutdown", pool="default")["state"] == "shutdown"
    assert daemon.rpc.error("job.submit", argv=["true"]).reason == "rejected"
    held.release(count=2)
    assert daemon.call("pool.wait", pool="default")["state"] == "terminated"
    assert [daemon.job(job)["state"] for job in jobs] == ["succeeded"] * 2
    wait_for(lambda: not alive(worker))
    assert daemon.call("pool.start", pool="default")["state"] == "running"
    assert daemon.run(["true"])["state"] == "succeeded"


def test_shutdown_now_is_stop_until_the_last_job_has_ended(daemon, gate):
    start(daemon, max_size=1)
    held = gate()
    lingering = f"trap '{held.command}' TERM; touch trapped; while :; do sleep 1; done"
    jobs = [daemon.submit(lingering, kill_grace="1h"), daemon.submit(FOREVER)]
    wait_for((daemon.folder / "trapped").exists)
    assert daemon.call("pool.shutdown", pool="default", now=True)["state"] == "stop"
    assert daemon.wait(jobs[1])["state"] == "cancelled"
    held.wait_started()
    assert daemon.pool()["state"] == "stop"
    held.release()
    assert daemon.call("pool.wait", pool="default")["state"] == "terminated"
    assert daemon.job(jobs[0])["state"] == "cancelled"


def test_each_resize_is_one_change(daemon, gate):
    start(daemon, core_size=2, max_size=4, queue_capacity=20)
    held = gate()
    for _ in range(10):
        daemon.submit(held.argv)

    def sizes(pool):
        return [pool[key] for key in ("core_size", "max_size", "workers", "queued")]

    assert sizes(daemon.call("pool.update", pool="default", core_size=8, max_size=16)) == [
        8, 16, 8, 2]
    assert daemon.rpc.error("pool.update", pool="default", core_size=9, max_size=3,
                            queue_capacity=1).reason == "invalid"
    assert daemon.pool()["queue_capacity"] == 20
    assert sizes(daemon.call("pool.update", pool="default", core_size=1, max_size=1)) == [
        1, 1, 8, 2]
    held.wait_started(8)
    held.release(count=7)
    daemon.wait_pool(workers=1, running=1, queued=2, completed=7)
    held.release(count=3)
    daemon.wait_pool(workers=1, completed=10, largest=8)


def test_counters_survive_a_restart(daemon, gate):
    start(daemon, max_size=1, queue="direct")
    daemon.run(["false"])
    held = gate()
    job = daemon.submit(held.argv)
    daemon.rpc.error("job.submit", argv=["true"])
    daemon.call("pool.update", pool="default", rejection="discard")
    daemon.submit(["true"])
    daemon.submit(["true"])
    daemon.call("pool.update", pool="default", rejection="caller-runs")
    daemon.call("job.report", id=daemon.submit(["true"], caller_can_run=True), exit_code=0)
    [worker] = daemon.pool()["worker_list"]
    assert (worker["slot"], worker["state"], worker["job"], worker["completed"]) == (
        1, "busy", job, 1)
    held.release()
    daemon.wait(job)
    daemon.restart()
    pool = daemon.pool()
    assert [pool[key] for key in ("completed", "rejected", "discarded", "caller_runs")] == [
        2, 1, 2, 1]
