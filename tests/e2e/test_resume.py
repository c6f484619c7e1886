"""map --resume does just what a batch lacks."""

import contextlib
import json
import sqlite3

import pytest

from harness import DEADLINE, wait_for
from harness.crashing import lines

NOTE = ("-c", 'for item; do echo "$item" >>runs; done; [ ! -e "bad$1" ]')


def resume(poolctl, folder, items, *options, command=NOTE, code=0):
    """Returns the items that ran."""
    (folder / "runs").write_text("")
    poolctl("map", "-b", "b", "--resume", "--wait", *options, *command, ":::", *items, code=code)
    return "".join(sorted(lines(folder / "runs")))


@pytest.mark.parametrize("options", [[], ["-N", 2], ["-X"]])
def test_a_longer_list(daemon, poolctl, folder, options):
    daemon.start()
    assert resume(poolctl, folder, "abc", *options) == "abc"
    daemon.kill()
    daemon.start()
    assert resume(poolctl, folder, "xcabay", *options) == "axy"
    assert resume(poolctl, folder, "aabcxy", *options) == ""
    assert [batch["name"] for batch in poolctl.json("batches")] == ["b:1"]


@pytest.mark.parametrize("pruned", [False, True])
def test_failures_run_again_and_no_longer_count(daemon, poolctl, folder, pruned):
    daemon.start()
    (folder / "badb").touch()
    poolctl("map", "-b", "b", "--wait", "-j", 1, "--halt", 1, *NOTE, ":::", *"abc", code=1)
    if pruned:
        poolctl("prune", "--all")
    assert resume(poolctl, folder, "abc", code=1) == "b"
    (folder / "badb").unlink()
    assert resume(poolctl, folder, "abc") == "bc"
    poolctl("wait", "-b", "b")
    batch = daemon.call("batch.get", batch="b")
    assert (batch["total"], batch["succeeded"], batch["pruned"]) == (3, 3, pruned)
    assert pruned or (daemon.job(2)["state"], daemon.job(2)["batch"]) == ("failed", None)


def test_a_failure_that_is_not_run_again_is_pointed_out(daemon, poolctl):
    daemon.start()
    poolctl("map", "-b", "b", "--wait", "false", ":::", 1, 2, code=1)
    assert "2 unsuccessful jobs left" in poolctl("map", "-b", "b", "--resume", "false").stderr


def test_a_failure_that_map_did_not_make_still_counts(daemon, poolctl, folder):
    daemon.start().run("false", batch="b")
    assert resume(poolctl, folder, "a", code=1) == "a"


def test_what_a_failure_skipped_stays_skipped(daemon, poolctl, folder):
    daemon.start()
    (folder / "bada").touch()
    resume(poolctl, folder, "a", code=1)
    early = daemon.submit("true", after=["@b"])
    resume(poolctl, folder, "a", code=1)
    assert daemon.job(early)["state"] == "skipped"
    (folder / "bada").unlink()
    resume(poolctl, folder, "a")
    assert daemon.run("true", after=["@b"])["state"] == "succeeded"
    assert daemon.job(early)["state"] == "skipped"


def test_unfinished_jobs_are_released_awaited_and_printed(daemon, poolctl):
    daemon.start()
    poolctl("map", "-b", "b", "--hold", "echo", ":::", "a")
    done = poolctl("map", "-b", "b", "--resume", "--output", "--tag", "echo", ":::", "a", "b")
    assert done.stdout == "1\ta\nb\tb\n" and "skipped 1 item" in done.stderr


def test_it_waits_for_a_job_that_still_runs(daemon, poolctl, gate):
    daemon.start()
    held = gate()
    poolctl("map", "-b", "b", *held.argv, ":::", "a")
    client = poolctl.spawn("map", "-b", "b", "--resume", "--wait", "--json", "true", ":::", "a")
    assert "skipped 1" in client.stderr.readline()
    held.release(code=3)
    result = json.loads(client.communicate(timeout=DEADLINE)[0])
    assert (client.returncode, result["skipped"], result["states"]) == (1, 1, {"failed": 1})


def test_numbers_and_pairs_stay_as_in_a_whole_run(daemon, poolctl):
    daemon.start()
    command = ["-b", "b", "--resume", "-N", 2, "echo", "{#}", "{1}", "{2}", ":::"]
    poolctl("map", "--wait", *command, *"abc")
    assert poolctl("map", "--dry-run", *command, *"abcde").stdout == "echo 2 c d\necho 3 e\n"


def test_pages_hold_each_job_once_whether_pruned_or_not(daemon):
    daemon.start().call("pool.pause", pool="default")
    names = [str(number) * (100_000 if number < 9 else 1) for number in range(3000)]
    daemon.submit_many([{"items": name} for name in names], argv=["true"], batch="b")
    daemon.call("job.cancel", ids=[[11, 2990]])
    daemon.call("pool.resume", pool="default")
    daemon.call("job.await", ids=[[1, 3000]])
    daemon.call("job.prune", ids=[2, 4, 20, 2995])
    pages = [daemon.call("batch.items", batch="b")]
    while pages[-1]["cursor"]:
        pages.append(daemon.call("batch.items", batch="b", cursor=pages[-1]["cursor"]))
    assert [name for page in pages for name in page["items"]] == names[:10] + names[2990:]
    assert len(pages) > 2 and daemon.call("batch.resume", batch="b") == {"count": 2980}


def test_the_items_of_a_batch_go_with_it(daemon):
    daemon.start()
    for name in ("old", "new"):
        daemon.call("batch.open", name="b")
        daemon.run(["true"], batch="b", items=name)
    daemon.reload({"daemon": {"retain": "1ms"}})
    wait_for(lambda: len(daemon.call("batch.list")["batches"]) == 1)
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        assert database.execute("SELECT items FROM pruned_items").fetchall() == [(b"new",)]
