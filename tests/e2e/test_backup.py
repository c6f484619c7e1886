"""`daemon backup`, and looking at the copy under --paused."""

import json
import resource
import shutil
import stat

from harness import wait_for


def open_copy(sandbox, backup, *options):
    copy = sandbox.daemon()
    shutil.rmtree(copy.state, ignore_errors=True)
    backup.rename(copy.state)
    copy.argv += options
    copy.start()
    return copy


def test_a_copy_has_all_and_leaves_running_jobs_to_the_original(sandbox, daemon, gate):
    daemon.start({"pools": {"default": {"max_size": 1}}})
    ended = [daemon.run(line, retries=1, retry_delay=0)["id"]
             for line in ("echo short", "seq 20000", "seq 9000 >&2; false")]
    held = gate()
    running = daemon.submit(f"seq 5000; {held.command}", retries=3)
    held.wait_started()
    wait_for(lambda: daemon.output(running).endswith(b"5000\n"), "its output")
    reader = int(daemon.ctl("submit", "-i", "wc", "-c", input="x" * 2_000_000).stdout)
    said = json.loads(daemon.ctl("daemon", "backup", "--json", "new/copy").stdout)
    assert (said["jobs"], said["dir"]) == (5, str(daemon.folder / "new/copy"))
    assert stat.S_IMODE((daemon.folder / "new/copy").stat().st_mode) == 0o700
    made = daemon.job(daemon.submit(["true"], hold=True))["submitted_at"]
    originals = [(daemon.job(job), daemon.output(job), daemon.output(job, "stderr"))
                 for job in ended]
    daemon.kill()
    daemon.state.rename(daemon.folder / "out-of-sight")

    copy = open_copy(sandbox, daemon.folder / "new/copy")
    assert [(copy.job(job), copy.output(job), copy.output(job, "stderr"))
            for job in ended] == originals
    assert copy.ctl("logs", "--attempt", "1", ended[2]).stderr.endswith("9000\n")
    assert (copy.job(running)["state"], copy.output(running)[-5:]) == ("lost", b"5000\n")
    assert copy.job(running)["finished_at"] <= made
    assert (copy.wait(reader)["state"], copy.output(reader)) == ("succeeded", b"2000000\n")
    assert len(held.pids()) == 1 and "warning" not in copy.log_text()
    (daemon.folder / "out-of-sight").rename(daemon.state)
    daemon.start()
    held.release()
    assert daemon.wait(running)["state"] == "succeeded"


def test_a_copy_made_while_jobs_run_and_are_pruned_is_whole(sandbox, daemon):
    daemon.start()
    last = daemon.submit_many([{}] * 600, argv=["seq", "3000"])[-1]
    daemon.wait(100)
    pruner = daemon.connect()
    backup = daemon.rpc.send("daemon.backup", dir=str(daemon.folder / "copy"))
    while not daemon.rpc.answered(backup):
        pruner.call("job.prune", ids=[[1, 50]])
        pruner.call("job.prune", ids=[[200, last]])
    copy = open_copy(sandbox, daemon.folder / "copy", "--paused")
    jobs = copy.call("job.list")["jobs"]
    done = [job["id"] for job in jobs if job["state"] == "succeeded"]
    assert done and all(copy.output(job).endswith(b"\n3000\n") for job in done)
    started = {job["id"] for job in jobs if job["started_at"]}
    assert {int(path.name.split(".")[0]) for path in copy.state.glob("logs/*/*")} <= started
    daemon.call("job.cancel", all=True)
    daemon.call("job.await", ids=[[1, last]])
    daemon.call("job.prune", all=True)
    assert not list(daemon.state.glob("logs/*/*"))


def test_a_folder_that_will_not_do_is_refused_and_left_alone(daemon, folder):
    daemon.start()
    (folder / "used").mkdir()
    (folder / "used/file").write_text("mine")
    assert "not empty" in daemon.ctl("daemon", "backup", "used", code=64).stderr
    assert "Not a directory" in daemon.ctl("daemon", "backup", "used/file", code=69).stderr
    (folder / "link").symlink_to(daemon.state)
    assert "state folder" in daemon.ctl("daemon", "backup", "link/in", code=64).stderr
    assert not (daemon.state / "in").exists()
    assert [path.read_text() for path in (folder / "used").iterdir()] == ["mine"]


def test_a_backup_that_fails_leaves_nothing_and_the_daemon_goes_on(daemon, folder):
    daemon.start()
    daemon.run("head -c 9M /dev/zero")
    with daemon.limited(resource.RLIMIT_FSIZE, 8 << 20):
        assert "too large" in daemon.ctl("daemon", "backup", "copy", code=69).stderr
    assert not list((folder / "copy").iterdir())
    daemon.ctl("daemon", "backup", "copy")


def test_a_paused_daemon_does_nothing_until_it_is_resumed(daemon, folder):
    config = {"daemon": {"retain_jobs": 0},
              "schedules": {"tick": {"every": "1h", "initial_delay": 0, "argv": ["true"]}}}
    daemon.argv.append("--paused")
    daemon.start(config)
    daemon.argv.remove("--paused")
    cancelled = daemon.submit(["true"], notify=f"touch {folder}/told")
    daemon.call("job.cancel", ids=[cancelled])
    queued = daemon.submit(f"touch {folder}/ran")
    daemon.kill()
    daemon.start()
    assert "daemon resume" in daemon.call("job.why", id=queued)["advice"]
    assert "paused" in daemon.call("schedule.get", name="tick")["reason"]
    info = daemon.call("daemon.info")
    assert (info["state"], info["queued"], info["finished"], info["notices_owed"]) == (
        "paused", 1, 1, 1)
    assert "poold_paused 1" in daemon.ctl("metrics").stdout and not (folder / "told").exists()
    daemon.ctl("daemon", "resume")
    wait_for(lambda: (folder / "told").exists() and (folder / "ran").exists(), "both to run")
    wait_for(lambda: daemon.call("schedule.get", name="tick")["runs"], "the schedule")
    wait_for(lambda: daemon.count(all=True) == 0, "retention")
    daemon.kill()
    daemon.start()
    assert daemon.call("daemon.info")["state"] == "running"


def test_an_unfinished_backup_is_not_opened(daemon):
    daemon.state.mkdir(exist_ok=True)
    (daemon.state / "poold.db.part").touch()
    done = daemon.run_to_exit()
    assert (done.returncode, "not finished" in done.stderr) == (69, True)
