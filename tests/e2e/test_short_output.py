"""Output of a few lines is kept in the job's record, and reads like any other."""

import pytest

from harness import wait_for
from harness.crashing import fault, wait_killed, worker_of
from harness.processes import wait_asleep


def log_files(daemon):
    return sorted(path.name for path in daemon.state.glob("logs/*/*"))


def test_a_line_costs_no_file(daemon):
    def made_none():
        """On a busy machine a job may linger after it has printed."""
        job = daemon.run(["echo", "hi"])["id"]
        assert daemon.output(job) == b"hi\n"
        return f"{job}.1.out" not in log_files(daemon)

    daemon.start()
    wait_for(made_none)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
@pytest.mark.parametrize("length", [1, 511, 512, 513, 5000])
def test_any_bytes_come_back_at_any_length(daemon, folder, stream, length):
    data = (bytes(range(255, 0, -1)) * 20)[:length - 1] + b"\0"
    (folder / "data").write_bytes(data)
    record = daemon.start().run("cat data" + (" >&2" if stream == "stderr" else ""))
    daemon.restart()
    assert record["output"][stream]["bytes"] == length
    assert {name: daemon.output(1, name) for name in ("stdout", "stderr")} == {
        "stdout": b"", "stderr": b"", stream: data}
    assert daemon.call("job.output", id=1, stdout_offset=9999, stderr_offset=9999)[stream] == ""


def test_each_attempt_keeps_its_own_and_a_tail_is_found(daemon, poolctl):
    job = daemon.start().run("seq $POOLD_ATTEMPT 5 >&2; exit 1", retries=1, retry_delay=0)["id"]
    assert poolctl("logs", "--attempt", 1, job).stderr == "1\n2\n3\n4\n5\n"
    assert poolctl("logs", "--tail", 2, job).stderr == "4\n5\n"
    assert daemon.call("job.why", id=job)["stderr_tail"] == "2\n3\n4\n5\n"


@pytest.mark.build("faults")
def test_it_outlasts_the_daemon_in_the_workers_record(daemon):
    daemon.start(env=fault(daemon, "worker-ended:1:kill-both"))
    daemon.rpc.send("job.submit", **daemon.params(["echo", "hi"]))
    wait_killed(daemon)
    assert daemon.start().wait(1)["state"] == "succeeded" and daemon.output(1) == b"hi\n"


@pytest.mark.build("faults")
def test_if_its_file_cannot_be_written_it_is_kept_as_a_tail(daemon):
    daemon.start(env=fault(daemon, "log-write:*:fail")).run("echo out; echo err >&2")
    assert (daemon.output(1), daemon.output(1, "stderr")) == (b"out\n", b"err\n")


@pytest.mark.build("faults")
def test_a_worker_rests_after_it_could_not_write_what_it_held(daemon, gate):
    held = gate()
    daemon.start(env=fault(daemon, "log-write:*:fail")).submit(f"seq 1000; {held.command}")
    wait_asleep(worker_of(held.wait_started()).pid, seconds=0.2)
    held.release()
    assert daemon.wait(1)["output"]["stdout"]["bytes"] == 3893
