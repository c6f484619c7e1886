"""Large stdin, and the blocks of map --pipe."""

import hashlib
import os
import random
import subprocess
import threading

import pytest

from harness import DEADLINE, wait_for
from harness.crashing import fault

MIB = 1 << 20
LARGE = random.Random(1).randbytes(5 * MIB + 1)
SUM = f"{hashlib.md5(LARGE).hexdigest()}  -\n".encode()


def uploads(daemon):
    return list(daemon.state.glob("uploads/*"))


def blocks(poolctl, data, *options):
    done = poolctl("map", "--pipe", "--output", *options, "-c", "cat; printf '|'", input=data)
    return done.stdout.split("|")[:-1]


def test_large_stdin_lasts_as_long_as_its_job(daemon, poolctl):
    daemon.start()
    job = poolctl.submit("-i", "--hold", "md5sum", input=LARGE, text=False)
    daemon.kill()
    daemon.start()
    for verb in ("release", "retry"):
        poolctl(verb, job)
        daemon.wait(job)
        assert daemon.output(job) == SUM
    poolctl("prune", job)
    wait_for(lambda: not uploads(daemon))


def test_an_upload_goes_on_through_a_crash(daemon, poolctl):
    daemon.start()
    client = poolctl.spawn("run", "-i", "md5sum", stdin=subprocess.PIPE, text=False)
    client.stdin.write(LARGE[:3 * MIB])
    wait_for(lambda: uploads(daemon))
    daemon.kill()
    daemon.start()
    assert client.communicate(LARGE[3 * MIB:], DEADLINE) == (SUM, b"")


def test_an_upload_that_no_job_takes_is_removed(daemon, poolctl):
    daemon.start()
    poolctl("submit", "-i", "-p", "nowhere", "cat", input=LARGE, text=False, code=66)
    wait_for(lambda: not uploads(daemon))
    for name in ("old", "fresh", "taken"):
        daemon.call("upload.append", upload=name, offset=0, data="x")
    daemon.submit("cat", upload="taken", hold=True)
    daemon.kill()
    for path in uploads(daemon):
        if path.suffix != ".fresh":
            os.utime(path, (0, 0))
    daemon.start()
    assert {path.suffix for path in uploads(daemon)} == {".fresh", ".taken"}


def test_a_job_does_not_run_on_a_part_of_its_input(daemon, poolctl):
    daemon.start()
    job = poolctl.submit("-i", "--hold", "cat", input=LARGE, text=False)
    uploads(daemon)[0].chmod(0o600)
    os.truncate(uploads(daemon)[0], MIB)
    poolctl("release", job)
    assert "is missing or has changed" in daemon.wait(job)["reason"]


def test_the_rules_of_an_upload(daemon):
    daemon.start()
    for offset, data in [(0, "abXYZ"), (2, "c")]:
        daemon.call("upload.append", upload="u", offset=offset, data=data)
    assert "only 3 bytes" in daemon.rpc.error("upload.append", upload="u", offset=4,
                                              data="x").message
    daemon.call("upload.keep", upload="u")
    assert "is kept" in daemon.rpc.error("upload.append", upload="u", offset=0, data="x").message
    assert daemon.output(daemon.run("cat", upload="u")["id"]) == b"abc"
    assert "job 1 has it" in daemon.rpc.error("job.submit", command="cat", upload="u").message
    for number in range(64):
        daemon.call("upload.append", upload=f"u{number}", offset=0, data="x")
    assert daemon.rpc.error("upload.append", upload="more", offset=0, data="").reason == "too-large"


@pytest.mark.parametrize("options, data, expected", [
    (["--block-size", 6], "ab\ncd\ne\nlonger than one\nf\ng",
     ["ab\ncd\n", "e\n", "longer than one\n", "f\ng"]),
    (["-N", 2], "a\n\nb\r\nc\n", ["a\n\n", "b\r\nc\n"]),
    (["-N", 2, "--header"], "h\na\nb\nc", ["h\na\nb\n", "h\nc"]),
    (["-N", 1, "-0"], "a\nb\0c\0", ["a\nb\0", "c\0"]),
    (["--block-size", 9, "--recstart", ">"], ">a\n1\n>b\n2\n3\n>c\n",
     [">a\n1\n", ">b\n2\n3\n", ">c\n"]),
    (["--header"], "only\n", []),
    ([], "", []),
])
def test_where_blocks_are_cut(daemon, poolctl, options, data, expected):
    daemon.start()
    assert blocks(poolctl, data, *options) == [block.replace("\r", "") for block in expected]


@pytest.mark.parametrize("size", [70_000, MIB, 3 * MIB])
def test_large_blocks_are_whole_lines_under_their_header(daemon, poolctl, size):
    daemon.start()
    data = "".join(f"{number}\n" for number in range(900_000))
    cut = blocks(poolctl, "head\n" + data, "--header", "--block-size", size)
    assert "".join(block.removeprefix("head\n") for block in cut) == data
    assert all(block.startswith("head\n") and block.endswith("\n") for block in cut)
    assert all(size - 2 < len(block) <= size + 5 for block in cut[:-1])


def test_the_pool_paces_an_endless_input_through_a_crash(daemon, poolctl, gate):
    daemon.start({"pools": {"default": {"max_size": 2}}})
    held = gate()
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as source:
        client = poolctl.spawn("map", "--pipe", *held.argv, stdin=source.stdout)
        for ended in (0, 4, 8):
            wait_for(lambda: (daemon.count(), len(uploads(daemon))) == (ended + 5, 5))
            daemon.kill()
            daemon.start()
            assert daemon.count() == ended + 5
            held.release(code=1, count=4)
        client.kill()
        client.communicate()
        source.kill()
    # Its last submit may still be on its way.
    wait_for(lambda: daemon.call("job.cancel", all=True) and not uploads(daemon))


def test_pruning_does_not_stop_a_stream(daemon, poolctl):
    daemon.start()
    client = poolctl.spawn("map", "--pipe", "-N", 1, "true", stdin=subprocess.PIPE)
    client.stdin.write("a\n" * 300)
    client.stdin.close()
    wait_for(lambda: daemon.call("job.prune", all=True) and client.poll() is not None)
    assert client.returncode == 0 and daemon.call("batch.get", batch="true")["total"] == 300


def test_a_filter_leaves_little_on_the_disk(daemon, poolctl):
    daemon.start()
    client = poolctl.spawn("map", "--pipe", "--output", "--block-size", "4M", "cat",
                           stdin=subprocess.PIPE, text=False)

    def write():
        with client.stdin:
            client.stdin.writelines([b"x" * (MIB - 1) + b"\n"] * 160)

    threading.Thread(target=write).start()
    assert sum(map(len, iter(lambda: client.stdout.read(MIB), b""))) == 160 * MIB
    assert (client.wait(DEADLINE), client.stderr.read()) == (0, b"")
    assert daemon.call("batch.get", batch="cat")["succeeded"] == 40 and daemon.count() < 24


def test_a_block_runs_again_by_retries_and_resume_but_not_by_retry(daemon, poolctl):
    daemon.start()
    command = ["map", "--pipe", "-N", 1, "--output", "--resume", "-b", "b", "--retry-delay", "1ms"]
    data = "a\nlong\nc\n"
    assert poolctl(*command, "--retries", 1, "-c", "[ $POOLD_ATTEMPT = 2 ] && grep -v c",
                   input=data, code=1).stdout == "a\nlong\n"
    assert "--resume" in poolctl("retry", 3, code=1).stderr
    assert poolctl(*command, "-c", "cat; echo {#}", input=data).stdout == "c\n3\n"
    wait_for(lambda: not uploads(daemon))


@pytest.mark.build("faults")
def test_only_a_kept_upload_is_trusted_after_a_reboot(daemon, poolctl):
    daemon.start()
    poolctl("map", "--pipe", "--delay", "1d", "cat", input="a\n")
    poolctl("submit", "-i", "--hold", "md5sum", input=LARGE, text=False)
    daemon.stop()
    daemon.start(env=fault(daemon, "same-boot:1:fail"))
    poolctl("release", "--all")
    assert "through a reboot" in daemon.wait(1)["reason"]
    assert daemon.wait(2)["state"] == "succeeded" and daemon.output(2) == SUM
