"""The files of poold.d."""

import os

import pytest

from harness import NOBODY, SELDOM, RpcError

SCHEDULE = f'schedules:\n  s: {{cron: "{SELDOM}", pool: p, command: echo dropped}}\n'


@pytest.fixture
def drop(folder):
    (folder / "poold.d").mkdir()
    return lambda name, text: (folder / "poold.d" / name).write_text(text)


def test_a_file_adds_a_pool_or_a_schedule_until_it_is_removed(daemon, poolctl, drop, folder):
    drop("a.yaml", SCHEDULE)
    drop("b.yaml", "pools: {p: {max_size: 7}, default: {max_size: 5}}")
    for ignored in ("a.yaml.dpkg-old", "a.yaml~", ".#a.yaml", "README"):
        drop(ignored, "{{{")
    drop("empty.yaml", "")
    daemon.start({"pools": {"q": {}}})
    assert [daemon.pool(name)["max_size"] for name in ("p", "default")] == [7, 5]
    assert daemon.output(daemon.wait(daemon.call("schedule.run", name="s")["id"])["id"])
    assert "poold.d/a.yaml; change it there" in poolctl("schedule", "rm", "s", code=64).stderr
    (folder / "poold.d/a.yaml").rename(folder / "poold.d/a.yml")
    [warning] = daemon.reload({})["warnings"]
    assert "a.yml: it is not read" in warning
    assert daemon.call("schedule.list")["schedules"] == []


def test_errors_name_their_file_and_change_nothing(daemon, drop, folder):
    daemon.start("pools:\n  p: {}\n")
    drop("a.yaml", SCHEDULE)
    drop("b.yaml", f"pools: {{p: {{}}, q: {{max_size: x}}}}\ndaemon: {{}}\n{SCHEDULE}")
    (folder / "poold.d/c.yaml").mkdir()
    found = daemon.run_to_exit("--check").stderr.replace(f"{folder}/", "").splitlines()
    assert [line.split(";")[0].split(": \"")[0] for line in found] == [
        "poold.d/b.yaml:1:9: pool p is defined twice", "poold.d/b.yaml:1:30: max_size",
        "poold.d/b.yaml:2:1: daemon: goes only in the main config file",
        "poold.d/b.yaml:4:3: schedule s is defined twice",
        "poold.d/c.yaml: cannot be read: Is a directory"]
    assert found[0].endswith("poold.yaml:2") and found[3].endswith("poold.d/a.yaml:2")
    with pytest.raises(RpcError, match="b.yaml"):
        daemon.call("daemon.reload")
    assert daemon.call("schedule.list")["schedules"] == []


def test_a_folder_that_a_stranger_made_is_not_read(daemon, drop, folder):
    if os.geteuid() != 0:
        pytest.skip("only root can give a folder away")
    drop("a.yaml", "pools: {p: {}}")
    os.chown(folder / "poold.d", NOBODY, NOBODY)
    assert [pool["name"] for pool in daemon.start().call("pool.list")["pools"]] == ["default"]
    assert "belongs to another user" in daemon.log_text()
