"""A job on Slurm gives the same results as a local one."""

import os
import pwd
import re
import shutil
import signal
import stat
import subprocess
import time

import pytest

from harness import ms, wait_for, wire

AWKWARD = [b"", b"a b", b"it's", b'"$(touch planted)"', b"\n#SBATCH --partition=nope\n", b"%j,\\",
           b"${HOME}", b"-n", bytes(range(1, 256))]
BOTH = pytest.mark.parametrize("reuse", [False, True], ids=["single", "reuse"])


def status(record):
    return record["state"], record["exit_code"], record["signal"]


@BOTH
def test_blocks_slots_and_another_shell(cluster, reuse):
    data = "line\n" * 300_000
    daemon = cluster.serve({"reuse": reuse})
    done = daemon.ctl("map", "--pipe", "--output", "-j", 1, "--shell", "bash", "-c",
                      'cat; echo "$0" {%} "$1" >&2', "{%}", input=data)
    assert (done.stdout, done.stderr) == (data, "bash 1 1\n" * 2)


@BOTH
def test_bytes_arrive_as_they_do_locally(cluster, folder, reuse):
    config = cluster.config({"reuse": reuse}, keep_alive=0)
    config["pools"]["here"] = {}
    daemon = cluster.daemon.start(config, {"SBATCH_PARTITION": "nope", "SQUEUE_PARTITION": "nope"})
    place = os.fsencode(folder) + b"/it's %j\n\xff"
    os.mkdir(place)
    os.symlink("/bin/echo", folder / "a=b")
    env = {f"V{i}": wire(value) for i, value in enumerate(AWKWARD)}
    env.update({"odd.name": "1", "IFS": "x", "PS1": "$(id)", "SBATCH_PARTITION": "nope"})
    cases = [
        (["printf", "%s\\0", *map(wire, AWKWARD)], {}),
        (["env", "-0"], {"env": env}),
        ("pwd -P; umask", {"cwd": wire(place), "umask": "027"}),
        (["cat"], {"stdin": wire(bytes(range(256)) * 2000)}),
        (["./a=b", "word"], {}),
        ("env --list-signal-handling true; ls /proc/self/fd", {}),
        ("echo 1; echo 2 >/dev/stderr; echo 3 >/dev/stdout; echo 4 >&2", {}),
        ("echo 1; echo 2 >&2; echo 3", {"merge_output": True}),
        ("seq 900000; seq 9 >&2", {"max_output": 3000000}),
    ]
    pairs = [[daemon.submit(job, pool=pool, **fields) for pool in ("here", "default")]
             for job, fields in cases]

    def result(job):
        record = daemon.wait(job)
        assert record["state"] == "succeeded", record
        words = daemon.output(job).split(b"\0")
        own = [word for word in words if not word.startswith(
            (b"SLURM", b"POOLD_", b"TMPDIR=", b"HOSTNAME=", b"ENVIRONMENT="))]
        return own, daemon.output(job, "stderr")

    for here, there in pairs:
        assert result(here) == result(there)
    assert daemon.job(pairs[-1][0])["output"] == daemon.job(pairs[-1][1])["output"]
    assert not list(folder.rglob("planted"))
    cluster.wait_clean()


@BOTH
def test_exit_codes_and_signals(cluster, reuse):
    daemon = cluster.serve({"reuse": reuse})
    expected = {f"exit {code}": ("failed", code, None) for code in (1, 130, 137, 143, 255)}
    expected.update({f"kill -{number} $$": ("failed", None, number) for number in (2, 9, 13, 15)})
    jobs = {line: daemon.submit(line) for line in expected}
    missing, lost = daemon.submit(["no-such-program"]), daemon.submit("true", cwd="/no/such")
    assert {line: status(daemon.wait(job)) for line, job in jobs.items()} == expected
    assert status(daemon.wait(missing)) == ("failed", 127, None)
    assert status(daemon.wait(lost)) == ("failed", None, None)
    assert "cannot enter the directory /no/such: No such file" in daemon.job(lost)["reason"]


def test_following_showing_and_signalling(cluster, poolctl):
    daemon = cluster.serve({"partition": "other", "cpus": 2, "memory": "100M", "time": "90s",
                            "account": "lab", "args": ["--nice=7"]})
    job = daemon.submit("trap 'echo got; exit 3' USR1; echo $SLURM_JOB_ID; echo e >&2; "
                        "while :; do sleep 0.1; done 2>/dev/null")
    with poolctl.spawn("logs", "-f", job) as follower:
        number = int(follower.stdout.readline())
        assert follower.stderr.readline() == "e\n"
        assert cluster.jobs(columns="%P %C %m %l %a %y") == ["other 2 100M 2:00 lab 7"]
        cluster.wait_reason(job, "is running")
        assert f"Slurm job {number} is running on n2" in poolctl("why", job).stdout
        poolctl("signal", "USR1", job)
        assert follower.stdout.read() == "got\n"
    record = daemon.wait(job)
    assert (record["exit_code"], record["backend_id"], record["node"]) == (3, number, "n2")
    daemon.restart()
    rows = [row.split() for row in poolctl("show", job).stdout.splitlines()]
    assert ["Slurm", "job", str(number)] in rows and ["node", "n2"] in rows


def test_the_timeout_counts_from_the_real_start(cluster):
    daemon = cluster.serve({"args": ["--hold"]})
    quick = daemon.submit("true", timeout=3)
    slow = daemon.submit("sleep 60", timeout=1)
    deaf = daemon.submit("trap '' TERM; sleep 60", timeout=3, kill_grace=0.5)
    numbers = [cluster.wait_reason(job, "is pending (JobHeld")["backend_id"]
               for job in (quick, slow, deaf)]
    assert daemon.call("job.why", id=quick)["cause"] == "backend"
    time.sleep(3)  # all of the timeout, were it counted from the submit
    cluster.run("scontrol", "release", ",".join(map(str, numbers)))
    record = daemon.wait(quick)
    assert status(record) == ("succeeded", 0, None)
    assert ms(record["started_at"]) - ms(record["submitted_at"]) >= 3000
    assert status(daemon.wait(slow)) == ("timed-out", None, signal.SIGTERM)
    assert status(daemon.wait(deaf)) == ("timed-out", None, signal.SIGKILL)


def test_cancel_running_and_pending(cluster, gate, folder):
    daemon = cluster.serve({"partition": "other", "cpus": 4})
    held = gate()
    running = daemon.submit(held.argv)
    held.wait_started()
    pending = daemon.submit("touch ran")
    cluster.wait_reason(pending, "is pending")
    daemon.call("job.cancel", ids=[pending])
    assert status(daemon.wait(pending)) == ("cancelled", None, None)
    assert daemon.job(pending)["started_at"] is None
    daemon.call("job.cancel", ids=[running])
    assert status(daemon.wait(running)) == ("cancelled", None, signal.SIGTERM)
    cluster.wait_clean()
    wait_for(lambda: not cluster.jobs("pending,running"), "Slurm to be idle")
    assert len(cluster.jobs("cancelled")) == 1 and not (folder / "ran").exists()


def test_hooks_and_retries(cluster, folder):
    daemon = cluster.serve(worker={"env": {"POOL": "p"}}, hooks={
        "before": 'echo "before $POOL$OWN" >>log$POOLD_JOB_ID; echo no; [ $POOLD_JOB_ID != 2 ]',
        "after": 'echo "$POOLD_STATE $POOLD_EXIT_CODE" >>log$POOLD_JOB_ID'})
    first = daemon.submit('echo "$POOL$OWN" >>log1; exit $((2 - POOLD_ATTEMPT))', env={"OWN": "o"},
                          retries=1, retry_delay=0)
    second = daemon.submit("echo ran >>log2")
    assert daemon.wait(second)["reason"].startswith("the before hook failed with exit code 1: no;")
    assert daemon.wait(first)["state"] == "succeeded"
    assert len({each["backend_id"] for each in daemon.job(first)["attempts"]}) == 2
    assert (folder / "log1").read_text() == "before p\npo\nfailed 1\nbefore p\npo\nsucceeded 0\n"
    assert (folder / "log2").read_text() == "before p\nfailed \n"


def test_a_jobs_needs_are_its_request(cluster):
    cluster.stand_in("sbatch", 'real $(echo "$@" | sed "s/--gres=[^ ]*//g")')
    daemon = cluster.serve({"cpus": 1, "memory": "100M", "gpus": 1})
    jobs = [daemon.submit("echo $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE", **needs)
            for needs in ({}, {"cpus": 2.5, "memory": "300M", "gpus": 2})]
    assert [daemon.output(daemon.wait(job)["id"]) for job in jobs] == [b"1 100\n", b"3 300\n"]
    assert sorted(re.findall("--gres=(.*?) ", " ".join(cluster.calls("sbatch")))) == [
        "gpu:1", "gpu:2"]


def test_queued_needs_go_with_a_pool_that_moves(cluster, gate, poolctl):
    daemon, held = cluster.daemon, gate()
    daemon.start({**cluster.config(backend="local"), "resources": {"cpus": 1}})
    jobs = [daemon.submit(held.argv, cpus=1) for _ in range(2)]
    held.wait_started()
    poolctl("pool", "set", "default", "--backend", "slurm")
    held.wait_started(2)
    poolctl("pool", "pause", "default")
    jobs.append(daemon.submit("true", cpus=1))
    poolctl("pool", "reset", "default")
    poolctl("pool", "resume", "default")
    assert daemon.call("job.why", id=jobs[2])["cause"] == "resources"
    held.release(count=2)
    assert [daemon.wait(job)["node"] is None for job in jobs] == [True, False, True]


def test_jobs_and_the_spool_belong_to_their_user(cluster, folder):
    nobody = pwd.getpwnam("nobody")
    daemon = cluster.serve(worker={"user": "nobody"})
    job = daemon.submit("id -u; sleep 60", env={"SECRET": "hush-hush"})
    wait_for(lambda: daemon.output(job) == b"%d\n" % nobody.pw_uid)
    assert cluster.jobs(columns="%u") == ["nobody"]
    [attempt] = cluster.spool.iterdir()
    assert (attempt.stat().st_uid, stat.S_IMODE(attempt.stat().st_mode)) == (nobody.pw_uid, 0o700)
    assert "hush" not in cluster.run("scontrol", "write", "batch_script", cluster.jobs()[0], "-")

    private = folder / "private"
    private.write_text("for root alone\n")
    private.chmod(0o600)
    (attempt / "err").rename(attempt / "kept")
    (attempt / "err").symlink_to(private)
    cluster.wait_reason(job, "Permission denied")
    assert daemon.output(job, "stderr") == b""
    (attempt / "kept").rename(attempt / "err")
    daemon.call("job.cancel", ids=[job])
    assert daemon.wait(job)["state"] == "cancelled"
    cluster.wait_clean()


def test_one_line_moves_the_pool_of_an_ordinary_user(cluster, daemon, folder):
    nobody, home = pwd.getpwnam("nobody"), folder / "home"
    home.mkdir()
    for path in (folder, home):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    (folder / "passwd").write_text(
        f"root:x:0:0::/root:/bin/sh\nnobody:x:{nobody.pw_uid}:{nobody.pw_gid}::{home}:/bin/sh\n")
    shutil.copy(daemon.build / "poold-worker", folder)
    program = daemon.argv.index(str(daemon.build / "poold"))
    daemon.argv[program:program + 1] = [
        "unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/passwd; exec "$@"',
        str(folder / "passwd"), "setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}",
        "--clear-groups", shutil.copy(daemon.build / "poold", folder)]
    daemon.start({"pools": {"default": {"backend": "slurm"}}}, {"HOME": str(home)})
    record = daemon.run("id -un; ls home/.poold-spool")
    assert record["node"] and daemon.output(record["id"]).startswith(b"nobody\npoold-1.1-")
    wait_for(lambda: not os.listdir(home / ".poold-spool"), "the spool to be emptied")


def test_a_pool_moves_while_it_works(cluster, gate, poolctl):
    daemon = cluster.serve(backend="local", max_size=2)
    held = gate()
    busy = daemon.submit(held.argv)
    assert daemon.run("true")["node"] is None
    poolctl("pool", "set", "default", "--backend", "slurm")
    assert daemon.run("true")["node"]
    held.release()
    assert daemon.wait(busy)["node"] is None
    assert all(daemon.wait(job)["node"] for job in [daemon.submit("true") for _ in range(2)])
    poolctl("pool", "reset", "default")
    assert daemon.run("true")["node"] is None


def test_a_map_of_100_runs_on_both_nodes_within_the_pools_size(cluster, poolctl):
    daemon = cluster.serve(max_size=7)
    most = 0
    with poolctl.spawn("map", "--output", "-c", 'echo "$1 $SLURMD_NODENAME"',
                       stdin=subprocess.PIPE) as mapping:
        mapping.stdin.write("".join(f"{i}\n" for i in range(100)))
        mapping.stdin.close()

        def ended():
            nonlocal most
            most = max(most, len(cluster.jobs("pending,running")))
            return mapping.poll() is not None

        wait_for(ended, "the map", timeout=300)
        rows = [line.split() for line in mapping.stdout]
    assert mapping.returncode == 0 and 1 < most <= 2 * 7  # each place may have one that is exiting
    assert daemon.pool()["largest"] == 7
    assert [int(item) for item, _ in rows] == list(range(100))
    assert {node for _, node in rows} == {"n1", "n2"}
    assert [daemon.job(i + 1)["node"] for i in range(100)] == [node for _, node in rows]
    cluster.wait_clean()
