"""The daemon's life: stopping, starting again, and doing nothing."""

import signal
import subprocess

import psutil
import pytest

from harness import alive, wait_for
from harness.crashing import one_worker
from harness.processes import wait_asleep

SYNC_MODES = ["always", "periodic"]


@pytest.mark.parametrize("sync", SYNC_MODES)
@pytest.mark.parametrize("leave", ["stop", "kill"])
def test_queued_jobs_survive_a_restart_whole_and_in_order(daemon, folder, sync, leave):
    daemon.start(one_worker(sync=sync))
    done = daemon.run(["echo", "kept"])
    daemon.call("pool.pause", pool="default")
    jobs = [daemon.submit('echo "$1$B$E$(cat)" >>order', args=[name], priority=priority, stdin="i",
                          base_env={"B": "b"}, env={"E": "e"})
            for name, priority in zip("123", [0, 0, 1])]
    getattr(daemon, leave)()
    daemon.start()
    assert (daemon.job(done["id"])["state"], daemon.output(done["id"])) == ("succeeded", b"kept\n")
    assert daemon.pool()["queued"] == 3
    daemon.call("pool.resume", pool="default")
    daemon.call("job.await", ids=jobs)
    assert (folder / "order").read_text().split() == ["3bei", "1bei", "2bei"]
    assert daemon.submit(["true"]) > jobs[-1]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_lets_running_jobs_end_and_starts_no_other(daemon, gate, folder, number):
    held = gate()
    daemon.start(one_worker())
    running, queued = daemon.submit(held.argv), daemon.submit("touch ran")
    held.wait_started()
    daemon.send_signal(number)
    wait_for(lambda: daemon.call("daemon.info")["state"] == "stopping")
    assert daemon.rpc.error("job.submit", argv=["true"]).reason == "unavailable"
    held.release()
    assert daemon.wait_exit() == 0
    assert not (folder / "ran").exists()
    daemon.start()
    assert [daemon.wait(job)["state"] for job in (running, queued)] == ["succeeded"] * 2


def test_after_stop_grace_a_job_is_interrupted(daemon, gate):
    held = gate()
    job = daemon.start(one_worker(stop_grace="50ms")).submit(held.argv)
    shell = held.wait_started()
    daemon.stop()
    assert not alive(shell)
    assert daemon.start().job(job)["state"] == "interrupted"


@pytest.mark.build("release")
@pytest.mark.parametrize("sync", SYNC_MODES)
def test_an_idle_daemon_never_wakes(daemon, sync):
    daemon.start(one_worker(sync=sync))
    daemon.run(["echo"])
    poold = psutil.Process(daemon.pid)
    # The span is longer than the period of the flushes.
    wait_asleep(poold.pid, *(worker.pid for worker in poold.children()), seconds=2.5)


def test_nothing_is_asked_of_the_kernel_that_linux_5_3_lacks(daemon, poolctl):
    daemon.start()
    traced = subprocess.run(["strace", "-e", "trace=getrandom", poolctl.program, "submit", "true"],
                            env={**daemon.env, "ASAN_OPTIONS": "detect_leaks=0"}, check=True,
                            capture_output=True, text=True).stderr
    assert "getrandom(" in traced and "GRND_INSECURE" not in traced
