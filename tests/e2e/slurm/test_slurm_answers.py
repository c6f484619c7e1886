"""What Slurm's commands may say and do, with and without reuse. Some are stand-ins."""

import signal

import pytest

from harness import wait_for
from harness.crashing import lines, verdict

pytestmark = pytest.mark.parametrize("reuse", [False, True], ids=["single", "reuse"])


def test_passing_refusals_make_jobs_wait_and_say_why(cluster, reuse, folder, poolctl):
    cluster.stand_in("sbatch", f'! cat {folder}/refusal >&2 2>/dev/null || exit 1; real "$@"')
    cluster.run("scontrol", "update", "PartitionName=main", "State=DRAIN")
    daemon = cluster.serve({"reuse": reuse})
    jobs = [daemon.submit("echo $POOLD_JOB_ID >>runs") for _ in range(12)]
    cluster.wait_reason(jobs[-1], "Slurm refuses for now: sbatch: error: Batch job submission "
                                  "failed: Required partition not available")
    (folder / "draft").write_text("QOSGrpSubmitJobsLimit\n")
    (folder / "draft").rename(folder / "refusal")
    wait_for(lambda: "QOSGrpSubmitJobsLimit" in poolctl("why", jobs[-1]).stdout, "the new reason")
    cluster.run("scontrol", "update", "PartitionName=main", "State=UP")
    (folder / "refusal").unlink()
    assert {verdict(daemon.wait(job)) for job in jobs} == {("succeeded", 0, 1)}
    assert sorted(map(int, lines(folder / "runs"))) == jobs
    assert "gone" not in daemon.log_text()


def test_final_refusals_fail_the_job_with_their_message(cluster, reuse, folder):
    (folder / "foreign").write_bytes(b"\x7fELF\0\0\0\0")
    (folder / "foreign").chmod(0o755)
    daemon = cluster.serve()
    for keys, message in [
        ({"partition": "nope"}, "invalid partition specified: nope"),
        ({"args": ["--constraint=nope"]}, "Invalid feature"),
        ({"memory": "1T"}, "Requested node configuration"),
        ({"gpus": 1}, "Invalid generic resource"),
        ({"args": ["--no-such"]}, "unrecognized option"),
        ({"args": ["--time=soon"]}, "Invalid --time"),
        ({"spool": "/dev/null/spool"}, "cannot write to slurm.spool: mkdir"),
        ({"worker": str(folder / "foreign")}, "Exec format error); see slurm.worker"),
    ]:
        daemon.reload(cluster.config({"reuse": reuse, **keys}, keep_alive=0))
        for job in [daemon.submit("true") for _ in range(2)]:
            record = daemon.wait(job)
            assert record["state"] == "failed" and message in record["reason"]
    cluster.wait_clean()


@pytest.mark.parametrize("change", ["d", "s/RUNNING/REVOKED/"])
def test_a_job_that_squeue_omits_runs_on_and_only_once(cluster, reuse, change, gate, folder):
    cluster.stand_in("squeue", f'real "$@" | sed "$(cat {folder}/change)"')
    (folder / "change").touch()
    daemon, held = cluster.serve({"reuse": reuse, "poll": "1s"}), gate()
    job = daemon.submit(held.argv, retries=1, retry_delay=0)
    held.wait_started()
    (folder / "change").write_text(change)
    cluster.wait_reason(job, "squeue does not list it")
    enough = len(cluster.calls("squeue")) + 5
    wait_for(lambda: len(cluster.calls("squeue")) > enough, "more answers")
    held.release()
    assert verdict(daemon.wait(job)) == ("succeeded", 0, 1) and len(held.pids()) == 1


def test_a_job_that_is_omitted_and_silent_is_cancelled_before_it_is_lost(cluster, reuse, gate,
                                                                         folder):
    cluster.stand_in("squeue", f'[ -e {folder}/omit ] || real "$@"')
    cluster.stand_in("scancel", f'[ -e {folder}/reachable ] && real "$@"')
    daemon, held = cluster.serve({"reuse": reuse, "poll": "1s"}), gate()
    job = daemon.submit(held.argv)
    held.wait_started()
    cluster.wait_reason(job, "is running")
    [worker] = cluster.workers()
    worker.suspend()
    (folder / "omit").touch()
    wait_for(lambda: len(cluster.calls("scancel")) > 1, "scancel to fail, and be tried again")
    assert daemon.job(job)["state"] == "running"
    (folder / "reachable").touch()
    assert daemon.wait(job)["state"] in ("lost", "interrupted")
    assert not cluster.jobs("running")


def test_signals_of_slurm_reach_the_job(cluster, reuse):
    daemon = cluster.serve({"reuse": reuse, "args": ["--signal=B:USR1@60"]})
    job = daemon.submit("trap 'echo saved' USR1; trap 'exit 3' HUP; echo up; "
                        "while :; do sleep 0.05; done")
    wait_for(lambda: daemon.output(job) == b"up\n")
    [number] = cluster.jobs()
    cluster.run("scancel", "--batch", "--signal=USR1", number)
    wait_for(lambda: daemon.output(job) == b"up\nsaved\n", "the checkpoint")
    cluster.run("scancel", "--batch", "--signal=HUP", number)
    assert verdict(daemon.wait(job)) == ("failed", 3, 1)


@pytest.mark.parametrize("state", ["SPECIAL_EXIT", "REVOKED"])
def test_a_result_in_the_spool_ends_a_job_whatever_its_state(cluster, reuse, state):
    cluster.stand_in("squeue", f'real "$@" | sed -E "s/FAILED|COMPLET[A-Z]*/{state}/"')
    daemon = cluster.serve({"reuse": reuse})
    assert verdict(daemon.run("exit 3")) == ("failed", 3, 1)
    assert daemon.run("kill -USR2 $$")["signal"] == signal.SIGUSR2


def test_a_job_gets_all_that_its_allocation_set(cluster, reuse):
    cluster.stand_in("sbatch", "export ZE_AFFINITY_MASK=1 CUDA_MPS_PIPE_DIRECTORY=/p "
                               'TMPDIR=/var/tmp SITE=a CUDA_VISIBLE_DEVICES=2; real "$@"')
    daemon = cluster.serve({"reuse": reuse})
    job = daemon.run("echo $ZE_AFFINITY_MASK $CUDA_MPS_PIPE_DIRECTORY $TMPDIR $SITE "
                     "$CUDA_VISIBLE_DEVICES $PATH $LC_ALL",
                     base_env={"TMPDIR": "/mine", "PATH": "/my/bin"},
                     env={"SITE": "own", "CUDA_VISIBLE_DEVICES": "0"})
    assert daemon.output(job["id"]) == b"1 /p /var/tmp own 2 /my/bin\n"


def test_the_spool_carries_the_news(cluster, reuse):
    cluster.stand_in("squeue", 'real "$@"')
    daemon = cluster.serve({"reuse": reuse, "poll": "1h"}, max_size=1)
    assert [daemon.run(f"exit {code}")["exit_code"] for code in (0, 1, 0)] == [0, 1, 0]
    assert len(cluster.calls("squeue")) == (1 if reuse else 0)


def test_the_record_has_cpu_time_and_memory_and_memory_is_a_limit(cluster, reuse, folder):
    daemon = cluster.serve({"reuse": reuse, "memory": "200M"})
    (folder / "vars").write_text("SIZE=50\n")
    hog = ["/usr/bin/python3", "-c", "import os, time; b = b'x' * (int(os.environ['SIZE']) << 20); "
           "sum(range(3000000)); time.sleep(float(os.environ.get('REST', 0)))"]
    record = daemon.run(hog, env_file="vars")
    assert record["state"] == "succeeded" and record["cpu_seconds"] > 0.01
    assert record["max_rss_bytes"] > 50 << 20 and record["peak_memory_bytes"] > 50 << 20
    record = daemon.run(hog, env_file="vars", env={"REST": "60"}, memory="20M")
    assert record["state"] == "failed" and "more memory than the 20MiB" in record["reason"]
