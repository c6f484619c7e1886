"""What a Slurm pool refuses. The tests that need a cluster are in slurm/."""

import shutil

import pytest

from harness import wait_for


@pytest.mark.parametrize("settings, message", [
    ({"rejection": "caller-runs"}, "a caller cannot run a job on Slurm"),
    ({"worker": {"nice": 5}}, "worker.nice: Slurm sets"),
    ({"worker": {"limits": {"stack": "1M"}}}, "worker.limits.stack: Slurm sets"),
    ({"slurm": {"memory": 4096}}, "a bare number is bytes"),
    ({"slurm": {"spool": "here"}}, "use an absolute one"),
    ({"slurm": {"worker": "here"}}, "use an absolute one"),
    ({"slurm": {"poll": "10ms"}}, "slurm.poll"),
    ({"slurm": {"reuse": True}, "allow": ["nobody"]}, "an allocation is one user's"),
    *(({"slurm": {"args": ["--qos=low", word]}}, f'slurm.args: "{word}" cannot be used')
      for word in ("script.sh", "-a1-9", "--arr=1-9", "--wait", "--")),
])
def test_settings_that_slurm_cannot_match_are_refused(daemon, settings, message):
    done = daemon.check({"pools": {"p": {"backend": "slurm", **settings}}})
    assert done.returncode == 78 and message in done.stderr


def test_a_job_must_suit_slurm_and_fit_a_reused_allocation(daemon, poolctl):
    reuse = {"reuse": True, "cpus": 2, "memory": "1G", "time": "1h"}
    daemon.start({"resources": {"db": 1}, "pools": {
        "default": {"backend": "slurm"}, "many": {"backend": "slurm", "slurm": reuse}}})
    poolctl("submit", "--hold", "--cpus", 512, "--memory", "4T", "--gpus", 8, "true")
    for flag in "--uses=db=1", "--memory=auto", "--leftovers=keep":
        assert "runs on Slurm" in poolctl("submit", flag, "true", code=64).stderr
    poolctl("submit", "-p", "many", "--hold", "--cpus", 2, "--memory", "1G", "true")
    for key, value in {"cpus": "2.1", "memory": "2G", "gpus": "1", "timeout": "2h"}.items():
        assert f"{key}: the pool reuses" in poolctl(
            "submit", "-p", "many", f"--{key}={value}", "true", code=64).stderr
    assert [daemon.pool(name)["core_timeout"] for name in ("default", "many")] == [False, True]


def test_without_slurm_a_job_fails_and_says_why(daemon, folder):
    (folder / "bin").mkdir()
    for name in "cat chmod mkdir rm sync timeout touch".split():
        (folder / "bin" / name).symlink_to(shutil.which(name))
    daemon.start({"pools": {"default": {"backend": "slurm", "slurm": {"spool": f"{folder}/s"}}}},
                 {"PATH": str(folder / "bin")})
    record = daemon.run("true")
    assert record["state"] == "failed" and "'sbatch': No such file" in record["reason"]
    wait_for(lambda: not any((folder / "s").iterdir()), "the spool to be emptied")
