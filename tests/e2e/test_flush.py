"""When the database is flushed, as the daemon's system calls show it."""

import os
import random
import select
import time

import pytest

from harness import wait_for
from harness.crashing import one_worker
from harness.tracing import Trace

RUN_HEADER = r'"\2\0\1\0'  # the version and the type of the message that starts a job


def traced(daemon, sync, **options):
    return Trace(daemon, sync, "pwrite64,ftruncate,sendto,epoll_wait,epoll_pwait", **options)


def is_write(call):
    return call.name == "pwrite64" and call.file == "poold.db-wal"


def covers(flush, write):
    return flush.is_flush and flush.file == write.file and write.ended < flush.began


def promises(trace, calls, stored_earlier):
    """Yields each acknowledgement and start, and the last write of its commit."""
    turns, last_write = [[]], None
    for call in calls:
        if call.name.startswith("epoll") and call.thread == trace.loop:
            turns.append([])
        elif is_write(call):
            turns[-1].append(call)
            last_write = call
        elif call.name == "sendto" and RUN_HEADER in call.text[:60]:
            yield "start", call, last_write
        elif call.name == "sendto":
            for job in call.acknowledged:
                ends = [turn[-1] for turn in turns
                        if any(f"mark-{job}-" in write.text for write in turn)]
                assert ends or job in stored_earlier, f"no write holds job {job}"
                yield "acknowledgement", call, ends[0] if ends else last_write


def judge(trace, stored_earlier=()):
    """Stops the daemon. Returns the kinds of all promises, and of those made too early."""
    calls = trace.finish()
    made = list(promises(trace, calls, stored_earlier))
    early = [kind for kind, call, write in made
             if not any(covers(flush, write) and flush.ended < call.began for flush in calls)]
    return [kind for kind, _, _ in made], early


def work(daemon, held):
    """Starts come only while nothing else is being stored, so each belongs to the last commit."""
    daemon.submit(held.argv, name="mark-1-")
    held.wait_started()
    jobs = [daemon.params(held.argv, name=f"mark-{job}-") for job in range(2, 22)]
    # Ten share a commit, and the rest land while it is being flushed.
    requests = daemon.rpc.send_together("job.submit", jobs[:10])
    for job in jobs[10:]:
        time.sleep(0.001)
        requests.append(daemon.rpc.send("job.submit", **job))
    assert [daemon.rpc.result(request)["id"] for request in requests] == list(range(2, 22))
    for count in range(2, 5):
        held.release()
        held.wait_started(count)


def test_under_always_a_flush_precedes_each_acknowledgement_and_start(daemon, gate):
    trace = traced(daemon, "always")
    work(daemon, gate())
    kinds, early = judge(trace)
    assert (kinds.count("acknowledgement"), kinds.count("start"), early) == (21, 4, [])


def test_the_same_check_fails_under_periodic(daemon, gate):
    trace = traced(daemon, "periodic")
    work(daemon, gate())
    assert set(judge(trace)[1]) == {"acknowledgement", "start"}


def test_what_a_crashed_daemon_wrote_is_flushed_before_it_is_acknowledged(daemon):
    daemon.start(one_worker(sync="periodic")).call("pool.pause", pool="default")
    daemon.submit(["true"], key="first")
    daemon.submit(["true"], key="unflushed")
    daemon.kill()
    trace = traced(daemon, "always")
    assert daemon.submit(["true"], key="unflushed") == 2
    assert judge(trace, stored_earlier=[2]) == (["acknowledgement"], [])


def pages_served(trace):
    return [call for call in trace.calls() if call.name == "sendto" and r'{\"jobs' in call.text]


@pytest.mark.parametrize("file, size", [("poold.db-wal", 1), ("poold.db", 500000)])
def test_reads_are_served_during_a_slow_flush_and_a_checkpoint(daemon, file, size):
    daemon.start().stop()
    trace = Trace(daemon, "always", "sendto", delay_us=100000)
    reader = daemon.connect()

    def served_during_a_flush():
        request = daemon.rpc.send("job.submit", argv=["true"], hold=True,
                                  stdin=os.urandom(size).hex())
        while not select.select([daemon.rpc.socket], [], [], 0.01)[0]:
            reader.call("job.list")
        daemon.rpc.result(request)
        pages = pages_served(trace)
        return any(flush.is_flush and flush.file == file and flush.began < page.began < flush.ended
                   for flush in trace.calls() for page in pages)

    wait_for(served_during_a_flush)


@pytest.mark.parametrize("sync", ["always", "periodic"])
def test_the_loop_makes_no_flush_while_it_serves(daemon, sync):
    """Jobs run while large submits fill SQLite's log twice over, and a prune shrinks the file."""
    trace = Trace(daemon, sync, "sendto")
    noise = random.Random(1)
    for _ in range(24):
        daemon.submit(["true"], stdin=noise.randbytes(200000).hex())
        daemon.submit_many([{"argv": ["true"]}] * 5)
    daemon.call("job.await", ids=[[1, 24 * 6]])
    assert daemon.call("job.prune", all=True)["count"] == 24 * 6
    calls = trace.finish()
    sent = [call.began for call in calls if r'\"id\":' in call.text]
    serving = [call for call in calls if sent[0] < call.began < sent[-1]]
    assert sum(call.is_flush and call.file == "poold.db" for call in serving) >= 3
    assert [call for call in serving if call.is_flush and call.thread == trace.loop] == []


def flushes_for(daemon, work, **settings):
    trace = Trace(daemon, "always", "sendto", **settings)
    daemon.call("job.cancel", all=True)  # unlike a read, it waits for the flush of the start-up
    work()
    calls = trace.finish()
    sent = [call.began for call in calls if r'\"id\":' in call.text]
    return sum(call.is_flush and sent[1] < call.began < sent[-2] for call in calls)


@pytest.mark.build("release")
@pytest.mark.parametrize("start_ahead, limit", [(64, None), (64, 1), (0, None)])
def test_short_jobs_share_flushes_unless_that_is_turned_off(daemon, start_ahead, limit):
    def work():
        daemon.call("batch.open", name="b", **({"limit": limit} if limit else {}))
        daemon.call("job.await", ids=daemon.submit_many([{"argv": ["true"]}] * count, batch="b"))

    count = 400 if start_ahead else 20
    flushes = flushes_for(daemon, work, delay_us=100000, start_ahead=start_ahead)
    assert flushes < count / 2 if start_ahead else flushes >= count


def test_a_submit_costs_one_flush(daemon):
    daemon.start(one_worker()).call("pool.pause", pool="default")
    daemon.stop()
    assert flushes_for(daemon, lambda: [daemon.submit(["true"]) for _ in range(20)]) == 20


def test_periodic_flushes_within_a_second_and_never_when_idle(daemon):
    trace = traced(daemon, "periodic")

    def flushes():
        return [call for call in trace.calls() if call.is_flush]

    def flushed_in_time():
        """A busy machine may be late now and then."""
        daemon.run(["true"])
        write = list(filter(is_write, trace.calls()))[-1]
        flush = wait_for(lambda: next((each for each in flushes() if covers(each, write)), None))
        return flush.time < write.time + 1

    wait_for(flushed_in_time)
    daemon.run(["true"])
    wait_for(lambda: all(any(covers(flush, write) for flush in flushes())
                         for write in filter(is_write, trace.calls())))
    flushed = flushes()
    for _ in range(6):
        daemon.call("job.list")
        time.sleep(0.2)
    assert flushes() == flushed
