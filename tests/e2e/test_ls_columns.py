"""ls --columns, --sort and --csv, and the selector --match."""

import csv
import io

import pytest

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\n=1", "＝1", '=cmd|"/c calc"!A1']


def cells(poolctl, *words):
    return [row.split() for row in poolctl("ls", *words).stdout.splitlines()]


def sheet(poolctl, *words):
    return list(csv.reader(io.StringIO(poolctl("ls", "--csv", *words).stdout, newline="")))


def test_columns_are_chosen_and_sorted_by(daemon, poolctl):
    daemon.start()
    for line, name, priority in [("exit 10", "b", 1), ("kill $$", None, -2), ("exit 9", "a", 1)]:
        daemon.run(line, name=name, priority=priority)
    daemon.submit("true", hold=True, name="b")
    assert cells(poolctl, "--columns", "name,ID,exit_code", "--sort", "exit") == [
        ["NAME", "ID", "EXIT"], ["a", "3", "9"], ["b", "1", "10"], ["-", "2", "SIGTERM"],
        ["b", "4", "-"]]
    for key, ids in [("-name", [1, 4, 3, 2]), ("priority", [2, 4, 1, 3]),
                     ("-priority,name", [3, 1, 4, 2]), ("-id", [4, 3, 2, 1])]:
        assert [job["id"] for job in poolctl.json("ls", "--sort", key)] == ids
    assert "did you mean 'name'" in poolctl("ls", "--sort", "nmae", code=64).stderr
    poolctl("ls", "--csv", "--json", code=64)


def test_every_column_can_be_shown_and_sorted_by(daemon, poolctl):
    daemon.start()
    daemon.run("true", batch="b", key="k", name="n", timeout="90s")
    names = ",".join(poolctl("__complete", "ls", "--columns", "").stdout.split()[1:])
    [titles, values] = cells(poolctl, "--columns", names, "--sort", names)
    assert [title for title, value in zip(titles, values, strict=True) if value == "-"] == [
        "PID", "NODE", "DUE", "REASON"]
    row = dict(zip(*sheet(poolctl, "--columns", names), strict=True))
    assert (row["timeout"], row["finished"], row["pid"]) == ("90", daemon.job(1)["finished_at"], "")


def test_a_sort_spans_pages(daemon, poolctl):
    daemon.start()
    daemon.submit_many([{"priority": number * 7 % 2500} for number in range(2500)], argv=["true"],
                       hold=True)
    assert cells(poolctl, "--columns", "priority", "--sort", "priority")[1:] == [
        [str(number)] for number in range(2500)]


def test_in_csv_text_stays_text(daemon, poolctl):
    daemon.start()
    assert sheet(poolctl) == ["id state exit pool user name started time command".split()]
    plain = ['a,"b";=c', "two\nlines", "é"]
    for name in [*FORMULAS, *plain, "\t=1", "\r=1\x1b[2J"]:
        daemon.submit(name, name=name, priority=-1, hold=True)
    texts = [*(f"'{name}" for name in FORMULAS), *plain, r"\t=1", r"\x0d=1\x1b[2J"]
    assert sheet(poolctl, "--columns", "name,priority,command")[1:] == [
        [text, "-1", text] for text in texts]


@pytest.mark.parametrize("pattern, ids", [
    ("gzip *", [1, 2]), ("*.log", [1, 3]), ("gzip a b.log", [1]), ("night?y", [2]), ("?", [4]),
    ("*[!g]", [2, 4]), ("gzip", []), ('sort "$1" c.log', [3]),
])
def test_match_takes_the_name_or_the_command(daemon, poolctl, pattern, ids):
    daemon.start()
    events = daemon.connect()
    events.send("event.subscribe", match=pattern)
    assert events.read()["params"]["event"]["type"] == "subscribed"
    daemon.submit(["gzip", "a b.log"], hold=True)
    daemon.submit(["gzip", {"base64": "/w=="}], name="nightly", hold=True)
    daemon.submit('sort "$1"', args=["c.log"], hold=True)
    daemon.submit(["x" * 100_000, "g"], name="é", hold=True)
    done = poolctl("ls", "--match", pattern, "--columns", "id")
    assert done.stdout.split()[1:] == list(map(str, ids))
    assert ("'*gzip*'" in done.stderr) == (not ids)
    assert [events.read()["params"]["event"]["job"]["id"] for _ in ids] == ids
    assert poolctl.json("cancel", "--match", pattern)["count"] == len(ids)


def test_the_command_that_wait_suggests_keeps_the_pattern(daemon, poolctl):
    daemon.start()
    daemon.submit_many([{"name": "mine"}] * 30 + [{"name": "other"}], argv=["false"])
    assert "retry --match 'mi*' " in poolctl("wait", "--match", "mi*", code=1).stderr
