"""Features that are each simple, and that must also hold together."""

import json
import shutil
import subprocess

import pytest

from harness import DEADLINE, wait_for
from harness.crashing import one_worker
from harness.waits import start_wait


def states(daemon):
    return [job["state"] for job in daemon.call("job.list")["jobs"]]


def test_a_job_that_its_key_finds_counts_for_the_new_batch(daemon, poolctl, gate):
    daemon.start()
    held = gate()
    jobs = json.dumps({"argv": held.argv, "key": "k"})
    poolctl("submit", "--file", "-", "-b", "j", input=jobs)
    again = poolctl("submit", "--file", "-", "-b", "j", "--halt", 1, input=jobs)
    assert "1 job in batch j:2, of which 1 had been submitted before" in again.stderr
    deploy = poolctl.submit("--after", "@j", "true")
    poolctl("wait", "-b", "j", "--timeout", 0, code=124)
    held.release(code=1)
    daemon.wait_state(deploy, "skipped")
    daemon.kill()
    daemon.start()
    for batch in "j:1", "j:2":
        assert poolctl.json("wait", "-b", batch, code=1)["states"] == {"failed": 1}
    poolctl("run", "--after", "@j", "true", code=125)
    assert "which ended as failed" in poolctl("submit", "--key", "k", *held.argv).stderr
    held.release()
    poolctl("retry", "-b", "j")
    assert daemon.wait(deploy)["state"] == "succeeded"
    poolctl("wait", "-b", "j")


def test_a_keyed_failure_counts_for_the_new_batch_once_it_is_pruned(daemon, poolctl):
    daemon.start()
    daemon.wait(poolctl.submit("--key", "k", "false"))
    poolctl("batch", "new", "b")
    earlier = poolctl.submit("--hold", "--after", "@b", "true")
    poolctl.submit("--key", "k", "-b", "b", "false")
    poolctl("prune", 1)
    poolctl("wait", "-b", "b", code=1)
    poolctl("run", "--after", "@b", "true", code=125)
    poolctl("release", earlier)
    assert daemon.wait(earlier)["state"] == "succeeded"


@pytest.mark.parametrize("program, code, expected", [
    ("false", 1, {"failed": 1, "succeeded": 1}), ("true", 0, {"succeeded": 2})])
def test_a_wait_never_forgets_what_it_selected(daemon, poolctl, gate, program, code, expected):
    daemon.start()
    held = gate()
    daemon.run([program])
    daemon.submit(held.argv)
    client = start_wait(daemon, "--json", 1, 2)
    poolctl("prune", 1)
    poolctl("daemon", "restart")
    held.release()
    assert json.loads(client.communicate(timeout=DEADLINE)[0])["states"] == expected
    assert client.returncode == code


def test_a_result_that_is_no_longer_known_is_no_success(daemon, poolctl):
    daemon.start({"daemon": {"sync": "periodic"}})
    ids = daemon.submit_many([{"argv": ["true"]}] * 20010, hold=True)
    daemon.call("job.cancel", ids=ids[::2])
    client = start_wait(daemon, "--json", 1, 2)
    poolctl("prune", "--all")
    poolctl("daemon", "restart")
    poolctl("release", 2)
    assert json.loads(client.communicate(timeout=DEADLINE)[0])["unknown"] == 1
    assert client.returncode == 1


def test_a_wait_does_not_take_another_stores_jobs_for_its_own(daemon):
    daemon.start().submit(["false"], hold=True)
    client = start_wait(daemon, 1)
    daemon.stop()
    shutil.rmtree(daemon.state)
    daemon.start().run(["true"])
    assert "another state folder" in client.communicate(timeout=DEADLINE)[1]
    assert client.returncode == 69


def test_a_halt_leaves_a_keyed_member_alone(daemon, poolctl, gate):
    daemon.start()
    held = gate()
    daemon.call("batch.open", name="b", halt=1)
    first = daemon.submit(held.argv, batch="b")
    daemon.submit(["true"], batch="b", hold=True)
    for batch in None, "b":
        keyed = daemon.submit(["true"], key="k", after_any=[first], batch=batch)
    held.release(code=1)
    assert daemon.wait(keyed)["state"] == "succeeded"


def test_map_counts_its_jobs_that_were_pruned_while_it_read(daemon, poolctl):
    daemon.start()
    client = poolctl.spawn("map", "--wait", "--append", "test", "a", "=", stdin=subprocess.PIPE)
    client.stdin.write("b\n")
    client.stdin.flush()
    wait_for(lambda: daemon.call("job.prune", all=True)["count"])
    client.communicate("a\n", timeout=DEADLINE)
    assert client.returncode == 1


@pytest.mark.parametrize("restart", [False, True])
def test_retention_spares_what_a_client_is_still_to_read(daemon, poolctl, gate, restart):
    daemon.start({"daemon": {"retain_jobs": 10}, "pools": {"default": {"max_size": 2}}})
    held = gate()
    client = poolctl.spawn("map", "--output", "-c", f'[ $1 != 1 ] || ({held.command}); echo "$1"',
                           stdin=subprocess.PIPE)
    items = "".join(f"{number}\n" for number in range(1, 101))
    client.stdin.write(items)
    client.stdin.flush()
    wait_for(lambda: daemon.count(state=["succeeded"], batch="map") == 99
             if daemon.call("batch.list")["batches"] else False)
    if restart:
        daemon.kill()
        daemon.start()
    daemon.call("job.await", ids=daemon.submit_many([{"argv": ["true"]}] * 11, name="later"))
    wait_for(lambda: daemon.count(name="later") == 10, "retention to run")
    held.release()
    assert client.communicate(timeout=DEADLINE) == (items, "")
    assert client.returncode == 0
    wait_for(lambda: daemon.count() == 10)


def test_a_restart_does_not_halt_a_batch_again(daemon, poolctl):
    daemon.start(one_worker())
    poolctl("map", "--wait", "-b", "b", "-j", 1, "--halt", 1, "test", "a", "=", input="b\na\na\n",
            code=1)
    poolctl("pool", "pause", "default")
    poolctl("retry", "-b", "b", "--state", "cancelled")
    daemon.restart()
    poolctl("pool", "resume", "default")
    poolctl("wait", "2-3")


@pytest.mark.parametrize("verb, state", [("cancel", "cancelled"), ("hold", "waiting")])
def test_a_skipped_job_can_be_cancelled_or_held(daemon, poolctl, folder, verb, state):
    daemon.start()
    first = poolctl.submit("test", "-e", "good")
    stopped, revived = (poolctl.submit("--after", first, "true") for _ in range(2))
    daemon.wait(stopped)
    poolctl(verb, stopped)
    daemon.restart()
    (folder / "good").touch()
    poolctl("retry", first)
    assert daemon.wait(revived)["state"] == "succeeded"
    assert (daemon.job(stopped)["state"], daemon.job(stopped)["attempt"]) == (state, 0)


@pytest.mark.parametrize("restart", [False, True])
def test_priority_orders_the_jobs_of_a_limited_batch(daemon, poolctl, folder, restart):
    daemon.start()
    poolctl("pool", "pause", "default")
    line = 'echo "$1" >>order'
    poolctl("map", "-b", "b", "-j", 1, "-c", line, input="1\n2\n3\n4\n")
    poolctl("set", 3, "--priority", 5)
    poolctl("set", 2, "--priority", -1)
    poolctl.submit("-b", "b", "--priority", 9, "-c", line, 5)
    if restart:
        daemon.restart()
    wait_for(lambda: states(daemon) == ["waiting"] * 4 + ["queued"])
    poolctl("pool", "resume", "default")
    poolctl("wait", "-b", "b")
    assert (folder / "order").read_text().split() == list("53142")


def test_it_is_the_last_queued_job_that_gives_way_to_a_higher_priority(daemon, poolctl):
    daemon.start()
    poolctl("pool", "pause", "default")
    poolctl("map", "-j", 3, "true", input="x\n" * 5)
    poolctl("set", 5, "--priority", 5)
    wait_for(lambda: states(daemon) == ["queued", "queued", "waiting", "waiting", "queued"])


@pytest.mark.parametrize("words", [[], ["--tail", 1], ["-f"]])
def test_logs_says_when_the_output_is_gone(daemon, poolctl, words):
    daemon.start()
    daemon.run("echo out; echo err >&2")
    (daemon.state / "logs/0/1.1.out").unlink()
    done = poolctl("logs", *words, 1, code=1)
    assert done.stdout == "" and done.stderr.startswith("err\n")
    assert "the stdout of job 1 is gone" in done.stderr
