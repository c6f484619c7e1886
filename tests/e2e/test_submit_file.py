"""poolctl submit --file."""

import json
import re

import pytest

JOBS = [
    {"name": "test", "argv": ["echo", "prüfen"], "after": ["build"]},
    {"name": "build", "command": "pwd", "cwd": "src"},
    {"command": "echo $A$B", "env": {"B": "own"}, "after_any": "test,build"},
]


def lines(jobs):
    return "".join(json.dumps(job, ensure_ascii=False) + "\n" for job in jobs)


def refused(poolctl, text, code=64):
    """The message for each line that has one."""
    done = poolctl("submit", "--file", "-", input=text, code=code)
    assert not done.stdout and "nothing was submitted" in done.stderr
    return [(int(n), what) for n, what in re.findall(r"^stdin:(\d+): (.*)", done.stderr, re.M)]


@pytest.mark.parametrize("text", [
    lines(JOBS),
    "\ufeff\r\n" + lines(JOBS).replace("\n", "\r\n \r\n").rstrip(),
    json.dumps(JOBS),
    "\ufeff" + json.dumps(JOBS, indent=2).replace("\n", "\r\n"),
    "\n".join(json.dumps(job, indent=2) for job in JOBS),
], ids=["lines", "windows", "array", "windows-array", "jq"])
def test_a_file_as_people_save_it(daemon, poolctl, folder, text):
    daemon.start()
    (folder / "src").mkdir()
    (folder / "my night.jsonl").write_bytes(text.encode())
    done = poolctl("submit", "--file", "my night.jsonl", "-e", "A=a", "-e", "B=b")
    assert done.stdout == "2\n1\n3\n" and "my_night:1" in done.stderr
    assert poolctl("logs", "-f", "-b", "my_night").stdout == f"{folder}/src\nprüfen\naown\n"
    assert daemon.job(2)["after"] == [1] and sorted(daemon.job(3)["after_any"]) == [1, 2]


def test_all_errors_are_told_with_their_lines(poolctl):
    problems = refused(poolctl, '{"argv": ["a"]}\n\n{"argv": ["a"]\n'
                                '{"argv": "a", "timeuot": 1}\n{"argv": [a]}\n{}\n')
    assert [n for n, _ in problems] == [3, 4, 4, 5, 6]
    assert 'did you mean "timeout"' in problems[2][1]


def test_errors_inside_an_array_have_lines_too(poolctl):
    problems = refused(poolctl, '[\n {"argv": ["a"],\n  "retries": x},\n {"argv": []},\n'
                                ' {"argv": ["a"]}\n {"command": 1}\n')
    assert [n for n, _ in problems] == [3, 4, 5, 6, 1]


def test_bad_names_and_cycles(poolctl):
    jobs = [{"name": "a", "after": ["b"]}, {"name": "b", "after_any": ["a"]}, {"name": "c"},
            {"name": "c"}, {"after": ["c", "d", "#0"]}]
    assert refused(poolctl, lines({"argv": ["x"], **job} for job in jobs)) == [
        (5, 'after: "c" is ambiguous: the jobs on lines 3 and 4 have that name'),
        (5, 'after: no job in the file is named "d"'),
        (5, 'after: no job in the file is named "#0"'),
        (1, "the dependencies form a cycle: a -> b -> a")]


def test_the_daemon_checks_all_before_a_batch_is_opened(daemon, poolctl):
    daemon.start()
    jobs = [{"argv": ["x"]} for _ in range(1500)]
    jobs[1]["pool"] = "nowhere"
    jobs[2]["after"] = [99]
    jobs[3]["argv"] = ["x" * 5_000_000]
    jobs[1400]["after"] = ["@nothing"]
    assert [n for n, _ in refused(poolctl, lines(jobs), code=66)] == [2, 3, 4, 1401]
    assert poolctl.json("ls") == poolctl.json("batches") == []


def test_utf16_is_refused_by_name(poolctl):
    done = poolctl("submit", "--file", "-", input=lines(JOBS).encode("utf-16"), text=False, code=64)
    assert b"UTF-16" in done.stderr


def test_a_long_chain_written_backwards(daemon, poolctl):
    daemon.start()
    count = 5000
    jobs = [{"name": str(n), "argv": ["x"], "after": [str(n + 1)]} for n in range(count)]
    jobs[-1]["after"] = []
    result = poolctl.json("submit", "--file", "-", "--hold", input=lines(jobs))
    assert result == {"batch": "jobs:1", "ids": list(range(count, 0, -1))}
    for job in (2, 1000, 1001, 1002, count):
        assert daemon.job(job)["after"] == [job - 1]


def test_a_refusal_names_the_line_and_prints_the_ids_so_far(daemon, poolctl, gate):
    daemon.start({"pools": {"default": {"max_size": 1, "queue_capacity": 1}}})
    done = poolctl("submit", "--file", "-", input=lines([{"argv": gate().argv}] * 4), code=75)
    assert done.stdout == "1\n2\n" and "stdin:3:" in done.stderr and "2 of 4" in done.stderr


def test_the_caller_runs_a_job_with_the_defaults(daemon, poolctl, gate):
    daemon.start({"pools": {"default": {"max_size": 1, "queue": "direct",
                                        "rejection": "caller-runs"}}})
    daemon.submit(gate().argv)
    job = poolctl.submit("--file", "-", "-e", "A=a", "-e", "B=b",
                         input=lines([{"command": "echo $A$B", "env": {"B": "own"}}]))
    assert daemon.job(job)["state"] == "succeeded" and daemon.output(job) == b"aown\n"


@pytest.mark.parametrize("words", [["--file", "-", "date"], ["--file", "-", "--key", "k"],
                                   ["--file", "-", "-i"], ["--append", "date"]])
def test_options_that_do_not_go_together(poolctl, words):
    poolctl("submit", *words, code=64)
