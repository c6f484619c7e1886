"""A job's memory: measured over all its processes, enforced, and learned."""

import os
import re
import signal
import sys

import pytest

from harness import wait_for

MB = 1 << 20


def hog(megabytes, then="sleep 1000"):
    """A shell line that holds so much until `then` ends."""
    return f"dd if=/dev/zero bs={megabytes}M count=1 status=none | {{ {then}; }}"


def start(daemon, memory="400M", **pool):
    daemon.start({"resources": {"memory": memory, "cpus": 4},
                  "pools": {"default": {"max_size": 8, **pool}}})


def wait_using(daemon, job, megabytes):
    wait_for(lambda: (daemon.call("job.usage", id=job)["memory_bytes"] or 0) >= megabytes * MB,
             f"job {job} to use {megabytes} MiB")


def test_several_processes_that_pass_the_limit_together_fail(daemon):
    start(daemon, hooks={"after": "echo $POOLD_STATE >hook"})
    job = daemon.run(f"{hog(40)} & (setsid sh -c '{hog(40)}' &); {hog(40)}", memory="100M")
    assert job["state"] == "failed" and "more memory than the 100MiB that it asked" in job["reason"]
    assert job["peak_memory_bytes"] > 90 * MB and job["max_rss_bytes"] < 60 * MB
    assert (daemon.folder / "hook").read_text() == "failed\n"


def test_a_retry_can_have_more(daemon, poolctl):
    start(daemon)
    job = daemon.run(hog(40, "head -c1; sleep 1"), memory="20M")["id"]
    assert f"retry {job} --memory SIZE" in daemon.call("job.why", id=job)["advice"]
    assert "can never start" in poolctl("retry", job, "--memory", "1G", code=64).stderr
    poolctl("retry", job, "--memory", "80M")
    assert (daemon.wait(job)["state"], daemon.job(job)["memory"]) == ("succeeded", 80 * MB)


def test_the_peak_is_of_all_processes_together(daemon):
    start(daemon)
    filled = "head -c1 >/dev/null; echo >>full; until [ $(wc -l <full) = 3 ]; do sleep 0.05; done"
    job = daemon.run(f"for _ in 1 2 3; do {hog(40, filled + '; sleep 1.5')} & done; wait", cpus=1)
    assert job["state"] == "succeeded" and 120 * MB <= job["peak_memory_bytes"] < 140 * MB
    assert daemon.run("true")["peak_memory_bytes"] is None


@pytest.mark.parametrize("program", [
    "data = mmap.mmap(os.open('large', os.O_RDONLY), 0, prot=mmap.PROT_READ); data.find(b'x')",
    "time.sleep(1); mmap.mmap(os.open('large', 0), 0, prot=mmap.PROT_READ).find(b'x'); os._exit(0)",
    "data = b'x' * (30 << 20); [os.fork() for _ in range(3)]",
], ids=["a mapped file", "one mapped between samples", "pages that forks share"])
def test_what_is_not_memory_in_use(daemon, program):
    start(daemon)
    (daemon.folder / "large").write_bytes(bytes(200 * MB))
    job = daemon.run([sys.executable, "-c", f"import mmap, os, time; {program}; time.sleep(0.5)"],
                     memory="100M")
    assert job["state"] == "succeeded" and job["peak_memory_bytes"] < 100 * MB


def test_the_limit_holds_without_a_daemon(daemon, gate):
    start(daemon)
    held = gate()
    job = daemon.submit(f"({held.command}); {hog(80)}", memory="20M")
    held.wait_started()
    daemon.kill()
    held.release()
    daemon.start()
    assert "more memory" in daemon.wait(job)["reason"]


@pytest.mark.parametrize("group", [{"batch": "b"}, {"name": "n"}])
def test_auto_learns_from_earlier_jobs_and_remembers(daemon, group):
    start(daemon)
    first = daemon.run(hog(20, "head -c1"), memory="auto", **group)
    assert first["reserved_memory_bytes"] == 100 * MB
    daemon.call("job.prune", all=True)
    daemon.kill()
    daemon.start()
    second = daemon.run("true", memory="auto", **group)
    assert second["reserved_memory_bytes"] == pytest.approx(1.5 * first["peak_memory_bytes"])
    assert daemon.run("true", memory="auto", name="other")["reserved_memory_bytes"] == 100 * MB


def test_queued_jobs_take_what_is_learned(daemon, gate):
    start(daemon)
    held = gate()
    daemon.submit_many([{}] * 9, argv=held.argv, memory="auto", batch="b")
    assert daemon.pool()["running"] == 4
    held.release()
    daemon.wait_pool(running=8, queued=0)


@pytest.mark.parametrize("restarts", [False, True])
def test_the_youngest_is_put_back_at_no_cost(daemon, gate, restarts):
    start(daemon, memory="200M")
    grow, end = gate(), gate()
    older = daemon.submit(f"({grow.command}); {hog(120, end.command)}", memory="auto", batch="b")
    younger = daemon.submit(hog(100, "[ $POOLD_ATTEMPT = 2 ] || sleep 1000"), memory="auto",
                            batch="b")
    wait_using(daemon, younger, 100)
    if restarts:
        daemon.kill()
        daemon.start()
    grow.release()
    daemon.wait_state(younger, "queued")
    assert daemon.call("job.why", id=younger)["resource"] == "memory"
    daemon.reload({"resources": {"memory": "140M"}})
    end.release()
    assert [daemon.wait(job)["state"] for job in (older, younger)] == ["succeeded"] * 2
    first, second = daemon.job(younger)["attempts"]
    assert first["state"] == "interrupted" and "put back" in first["reason"]
    assert second["reserved_memory_bytes"] == 140 * MB and daemon.job(older)["attempt"] == 1


def test_memory_that_was_given_back_puts_no_job_back(daemon, gate):
    start(daemon, memory="200M")
    full, end = gate(), gate()
    older = daemon.submit(f"{hog(120, full.command)}; {end.command}", memory="auto")
    wait_using(daemon, older, 120)
    full.release()
    end.wait_started()
    whole = daemon.submit("true", memory="150M")
    daemon.wait(whole)
    assert daemon.run(hog(120, "sleep 0.5"), memory="auto")["attempt"] == 1


def test_nor_does_it_while_its_worker_is_late_to_say_so(daemon, gate):
    def free_megabytes():
        reason = daemon.call("job.why", id=too_large)["reason"]
        return float(re.search(r"([\d.]+)MiB of memory free", reason)[1])

    start(daemon, memory="200M")
    full, end = gate(), gate()
    older = daemon.submit(f"{hog(120, full.command)}; {end.command}", memory="auto")
    too_large = daemon.submit("true", memory="190M")
    wait_for(lambda: free_megabytes() < 90, "the worker to report the memory")
    daemon.call("job.cancel", ids=[too_large])
    worker = next(each["pid"] for each in daemon.pool()["worker_list"] if each["job"] == older)
    os.kill(worker, signal.SIGSTOP)
    try:
        full.release()
        end.wait_started()
        assert daemon.run(hog(120, "head -c1; sleep 1"), memory="auto")["attempt"] == 1
    finally:
        os.kill(worker, signal.SIGCONT)


def test_a_job_that_uses_its_parents_memory_is_not_put_back(daemon, poolctl):
    start(daemon)
    poolctl("run", "--memory", "400M", poolctl.program, "run", "--memory", "auto", "-c",
            hog(30, "sleep 1"))
    assert daemon.job(2)["attempt"] == 1


def test_auto_fails_only_past_all_that_there_is(daemon):
    start(daemon, memory="100M")
    assert daemon.run(hog(60, "head -c1"), memory="auto")["state"] == "succeeded"
    job = daemon.run(hog(150), memory="auto")
    assert (job["state"], job["attempt"]) == ("failed", 1) and "that there is" in job["reason"]


def test_wait_tells_a_batch_that_asked_for_far_too_much(daemon, poolctl):
    start(daemon)
    done = poolctl("map", "--wait", "-b", "b", "--memory", "200M", "true", input="1\n2\n")
    assert "asked for 200MiB of memory, and none used over" in done.stderr
    assert "--memory auto" in poolctl("wait", "--batch", "b").stderr
    done = poolctl("map", "--wait", "--memory", "100M", "-c", hog(60, 'head -c"$1"'), input="1\n")
    assert done.stderr == ""


def test_status_says_how_limits_are_enforced(daemon, poolctl):
    daemon.start({"daemon": {"cgroups": False}})
    assert "sampling, since daemon.cgroups is false" in poolctl("daemon", "status").stdout
