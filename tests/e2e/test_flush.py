"""When the database is flushed, as the daemon's system calls show it."""

import re
import select
import time
from collections import namedtuple

from harness import wait_for
from harness.crashing import lines, one_worker

# `began` and `ended` are line numbers of the trace, which is in order of events.
Call = namedtuple("Call", "thread time name text began ended")


class Trace:
    def __init__(self, daemon, sync, delay="5000"):
        self.path = daemon.folder / "trace"
        # Flushes are slowed, so that commits land while one is under way.
        daemon.argv[:0] = [
            "strace", "-D", "-f", "-b", "execve", "-y", "-ttt", "-s", "4096", "-o", str(self.path),
            "-e", "trace=pwrite64,fdatasync,sendto,epoll_wait,epoll_pwait",
            "-e", f"inject=fdatasync:delay_enter={delay}"]
        # The leak checker cannot work under a tracer.
        daemon.start(one_worker(sync=sync),
                     env={"ASAN_OPTIONS": daemon.env["ASAN_OPTIONS"] + ":detect_leaks=0"})
        self.daemon = daemon
        self.loop = daemon.pid

    def calls(self):
        unfinished, calls = {}, []
        for number, line in enumerate(lines(self.path)):
            match = re.match(r"(\d+) +([\d.]+) (?:<\.\.\. (\w+) resumed>|(\w+)\()(.*)", line)
            if not match:
                continue
            call = Call(int(match[1]), float(match[2]), match[4], match[5], number, number)
            if line.endswith("<unfinished ...>"):
                unfinished[call.thread] = call
            elif match[3]:
                first = unfinished.pop(call.thread)
                calls.append(first._replace(text=first.text + call.text, ended=number))
            else:
                calls.append(call)
        return sorted(calls, key=lambda call: call.began)

    def is_write(self, call):
        return call.name == "pwrite64" and re.search(r"poold\.(db-wal|journal)>", call.text)

    def flushes(self):
        return [call for call in self.calls()
                if call.name == "fdatasync" and call.thread != self.loop
                and "poold.db-wal>" in call.text and re.search(r"\) += 0", call.text)]

    def promises(self):
        """Yields each acknowledgement and start, and the last line that wrote its commit."""
        turns, last_write = [[]], -1
        for call in self.calls():
            if call.name.startswith("epoll") and call.thread == self.loop:
                turns.append([])
            elif self.is_write(call):
                turns[-1].append(call)
                last_write = call.ended
            elif call.name == "sendto" and r'"\1\0\1\0' in call.text[:60]:
                yield "start", call, last_write
            elif call.name == "sendto":
                for job in re.findall(r'result\\":{\\"id\\":(\d+),\\"outcome', call.text):
                    ends = [turn[-1].ended for turn in turns
                            if any(f"mark-{job}-" in write.text for write in turn)]
                    yield "acknowledgement", call, ends[0] if ends else last_write

    def judge(self):
        """Stops the daemon. Returns the kinds of all promises, and of those made too early."""
        self.daemon.call("job.cancel", all=True)
        self.daemon.stop()
        wait_for(lambda: re.search(rf"^{self.loop} .*\+\+\+ exited", self.path.read_text(), re.M))
        flushes, promises = self.flushes(), list(self.promises())
        early = [kind for kind, call, written in promises
                 if not any(written < flush.began and flush.ended < call.began
                            for flush in flushes)]
        return [kind for kind, _, _ in promises], early


def work(daemon, held):
    """Starts come only while nothing else is being stored, so each belongs to the last commit."""
    daemon.submit(held.argv, name="mark-1-")
    held.wait_started()
    requests = []
    for job in range(2, 22):
        requests.append(daemon.rpc.send("job.submit",
                                        **daemon.params(held.argv, name=f"mark-{job}-")))
        time.sleep(0.001)
    assert [daemon.rpc.result(request)["id"] for request in requests] == list(range(2, 22))
    for count in range(2, 5):
        held.release()
        held.wait_started(count)


def test_under_always_a_flush_precedes_each_acknowledgement_and_start(daemon, gate):
    trace = Trace(daemon, "always")
    work(daemon, gate())
    kinds, early = trace.judge()
    assert (kinds.count("acknowledgement"), kinds.count("start"), early) == (21, 4, [])


def test_the_same_check_fails_under_periodic(daemon, gate):
    trace = Trace(daemon, "periodic")
    work(daemon, gate())
    assert set(trace.judge()[1]) == {"acknowledgement", "start"}


def test_what_a_crashed_daemon_wrote_is_flushed_before_it_is_acknowledged(daemon):
    daemon.start(one_worker(sync="periodic")).call("pool.pause", pool="default")
    daemon.submit(["true"], key="first")
    daemon.submit(["true"], key="unflushed")
    daemon.kill()
    trace = Trace(daemon, "always")
    assert daemon.submit(["true"], key="unflushed") == 2
    assert trace.judge() == (["acknowledgement"], [])


def test_reads_are_served_while_a_submit_waits_for_a_slow_flush(daemon):
    daemon.start().stop()
    trace = Trace(daemon, "always", delay="300000")
    reader = daemon.connect()
    request = daemon.rpc.send("job.submit", argv=["true"], hold=True)
    while not select.select([daemon.rpc.socket], [], [], 0.01)[0]:
        reader.call("job.list")
    daemon.rpc.result(request)
    pages = [call for call in trace.calls() if call.name == "sendto" and r'{\"jobs' in call.text]
    assert any(flush.began < page.began < flush.ended
               for flush in trace.flushes() for page in pages)


def test_periodic_flushes_within_a_second_and_never_when_idle(daemon):
    trace = Trace(daemon, "periodic")
    for _ in range(5):
        daemon.run(["true"])

    def writes():
        return list(filter(trace.is_write, trace.calls()))

    wait_for(lambda: any(flush.began > writes()[-1].ended for flush in trace.flushes()))
    flushes = trace.flushes()
    for write in writes():
        assert min(flush.time for flush in flushes if flush.began > write.ended) < write.time + 1
    for _ in range(6):
        daemon.call("job.list")
        time.sleep(0.2)
    assert trace.flushes() == flushes
