"""Up to format 3, the latest commits were entries in poold.journal. It is read at the upgrade."""

import contextlib
import os
import sqlite3
import struct

import pytest

from harness.crashing import contents, fnv
from make_fixture import FORMATS

UPDATE = b"UPDATE jobs SET name = ?, cwd = ?, key = ? WHERE id = ?"


def string(data):
    return struct.pack("=I", len(data)) + data


def naming(name, text=b""):
    return (b"\7" + string(text) + b"\4" + b"\2" + string(name) + b"\3" + string(b"/a") + b"\0"
            + b"\1" + struct.pack("=q", 1))


def crashed(daemon, version, bodies):
    """Makes the folder of a daemon of that format, and returns its journal."""
    daemon.state.mkdir(0o700)
    daemon.configure((FORMATS / version / "poold.yaml").read_text())
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        database.executescript((FORMATS / version / "poold.sql").read_text())
        database.executescript(f"PRAGMA journal_mode = WAL; UPDATE jobs SET uid = {os.getuid()};"
                               "UPDATE meta SET value = 1 WHERE name = 'journal_in_use'")
        [[last]] = database.execute("SELECT value FROM meta WHERE name = 'journal_seed'")
    entries = b""
    for body in bodies:
        last = fnv(struct.pack("=QQ", last % 2**64, fnv(body))) | 1
        entries += struct.pack("=QQ", last, len(body)) + body
    (daemon.state / "poold.journal").write_bytes(entries)
    return daemon.state / "poold.journal"


@pytest.mark.parametrize("version", "123")
def test_entries_are_replayed_and_the_file_goes(daemon, version):
    journal = crashed(daemon, version, [naming(b"first", UPDATE), naming(b"it's; --")])
    for _ in range(2):
        record = daemon.start().job(1)
        assert (record["name"], record["cwd"], record["key"]) == ("it's; --", "/a", None)
        assert not journal.exists()
        daemon.kill()


def test_a_torn_entry_is_dropped_with_those_after_it(daemon):
    journal = crashed(daemon, "3", [naming(b"first", UPDATE), naming(b"second"), naming(b"third")])
    journal.write_bytes(journal.read_bytes().replace(b"second", b"secant"))
    assert daemon.start().job(1)["name"] == "first"


def test_entries_are_not_replayed_twice(daemon):
    journal = crashed(daemon, "3", [b"\0" + string(b"UPDATE jobs SET name = name || '!'") + b"\0"])
    entries = journal.read_bytes()
    daemon.start().kill()
    journal.write_bytes(entries)
    assert daemon.start().job(1)["name"] == "both streams!"


def test_entries_are_replayed_before_the_migration(daemon):
    crashed(daemon, "2", [b"\0" + string(b"INSERT INTO shreds VALUES (9999, 1)") + b"\0",
                          naming(b"replayed", UPDATE)])
    assert daemon.start().job(1)["name"] == "replayed"


def test_a_missing_journal_is_refused(daemon):
    journal = crashed(daemon, "3", [])
    journal.unlink()
    before = contents(daemon.state)
    done = daemon.run_to_exit()
    assert done.returncode == 69 and "poold.journal is missing" in done.stderr
    assert contents(daemon.state) == before
    journal.touch()
    assert daemon.start().job(1)["state"] == "succeeded"
