"""poolctl map: items, placeholders, and the pool's rules."""

import json
import subprocess

import pytest

from harness import DEADLINE, wait_for


def numbers(count):
    return "".join(f"{n}\n" for n in range(1, count + 1))


def one_worker(**settings):
    return {"pools": {"default": {"max_size": 1, **settings}}}


def total(daemon, batch):
    return sum(each["total"] for each in daemon.call("batch.list")["batches"]
               if each["name"] == batch)


def feed(client, text):
    client.stdin.write(text)
    client.stdin.flush()


def rehearse(poolctl, data, *words):
    done = poolctl("map", "--dry-run", "--json", *words, input=data, text=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


# As GNU parallel 20221122 has them: {.} {/} {//} {/.}
PARTS = {
    "a/b.c.d": ["a/b.c", "b.c.d", "a", "b.c"],
    "a.b/c": ["a.b/c", "c", "a.b", "c"],
    ".bashrc": ["", ".bashrc", ".", ""],
    "/": ["/", "", "/", ""],
    "/a.b": ["/a", "a.b", "/", "a"],
    "a/": ["a/", "", ".", ""],
    "//a//b//": ["//a//b//", "", "//a", ""],
    "x.": ["x", "x.", ".", "x"],
    "{#}": ["{#}", "{#}", ".", "{#}"],
}


def test_placeholders(poolctl):
    jobs = rehearse(poolctl, "\n".join(PARTS).encode(), "x", "{.}", "{/}", "{//}", "{/.}",
                    "{{#}:{}}{y}")
    assert [job["argv"] for job in jobs] == [
        ["x", *parts, f"{{{n}:{item}}}{{y}}"] for n, (item, parts) in enumerate(PARTS.items(), 1)]


@pytest.mark.parametrize("data", [
    b" a b\nc\n", b" a b\r\nc\r\n", b"\xef\xbb\xbf a b\nc", b"\n a b\n \t\r\n\nc\n\n"])
def test_lines_as_people_save_them(poolctl, data):
    assert rehearse(poolctl, data, "x") == [{"argv": ["x", " a b"]}, {"argv": ["x", "c"]}]


@pytest.mark.parametrize("data, cause", [
    ("a\nb\n".encode("utf-16"), b"UTF-16"), (b"a\0b\0", b"use -0"), (b"a\rb\r", b"carriage return"),
    (b"x" * 200_000, b"limit")], ids=["utf16", "nul", "cr", "long"])
def test_lines_that_are_refused(poolctl, data, cause):
    done = poolctl("map", "--dry-run", "x", input=data, text=False, code=64)
    assert cause in done.stderr and not done.stdout


def test_items_before_a_bad_line_are_taken_and_counted(daemon, poolctl):
    daemon.start()
    error = poolctl("map", "true", input="a\nb\nc\0\nd\n", code=64).stderr
    assert "line 3" in error and "2 items" in error and total(daemon, "true:1") == 2


@pytest.mark.parametrize("words", [["printf", r"%s\0"], ["-c", r'printf "%s\0" "$1"']])
def test_null_items_are_exact_and_no_shell_parses_them(daemon, poolctl, words):
    daemon.start()
    data = b"\xef\xbb\xbfa\r\n\0\0$(echo x);'\"\\ *\0\xff\xfe\0-n\0"
    assert poolctl("map", "-0", "--output", *words, input=data, text=False).stdout == data
    script = poolctl("map", "-0", "--dry-run", *words, input=data, text=False).stdout
    assert subprocess.run(["sh"], input=script, capture_output=True, check=True).stdout == data


def test_a_shell_line_gets_the_item_as_its_first_argument(poolctl):
    assert rehearse(poolctl, b"a.c\n", "-c", 'cc "$1" -o "$2"', "{.}") == [
        {"command": 'cc "$1" -o "$2"', "args": ["a.c", "a"]}]


def test_each_run_opens_a_batch_unless_it_appends(daemon, poolctl):
    daemon.start()
    assert poolctl("map", "--wait", "/bin/false", input="a\n", code=1).stdout == "false:1\n"
    poolctl("map", "-p", "nowhere", "false", input="a\n", code=66)
    assert poolctl("map", "--wait", "false", input="").stdout == "false:2\n"
    poolctl("wait", "--batch", "false")
    done = poolctl("map", "--wait", "--json", "--append", "-b", "false:1", "true", input="a\nb\n")
    assert json.loads(done.stdout)["taken"] == 2
    assert [(b["name"], b["total"]) for b in poolctl.json("batches")] == [
        ("false:1", 3), ("false:2", 0)]


def test_after_its_own_name_means_the_batch_before(daemon, poolctl):
    daemon.start()
    poolctl("map", "-b", "z", "false", input="a\n")
    poolctl("map", "-b", "z", "--after", "@z", "--wait", "true", input="a\n", code=1)
    assert daemon.job(2)["state"] == "skipped"


def test_many_large_items_keep_their_order_and_numbers(daemon, poolctl):
    daemon.start()
    items = [f"{n}" + "\x01" * (100_000 if n % 250 == 0 else 0) for n in range(1, 2501)]
    poolctl("map", "--hold", "x", "{#}", "{}", input="\n".join(items))
    assert [job["argv"] for job in poolctl.json("ls")] == [
        ["x", str(n), item] for n, item in enumerate(items, 1)]


def test_output_comes_in_input_order_while_the_input_is_open(daemon, poolctl, gate):
    daemon.start({"pools": {"default": {"max_size": 2}}})
    held = gate()
    client = poolctl.spawn("map", "--output", "-c",
                           f'echo "$1"; [ "$1" != slow ] || {{ {held.command}; }}',
                           stdin=subprocess.PIPE)
    feed(client, "slow\nquick\n")
    wait_for(lambda: daemon.pool()["completed"] == 1)
    held.release()
    assert [client.stdout.readline(), client.stdout.readline()] == ["slow\n", "quick\n"]
    assert client.communicate("last\n", DEADLINE) == ("last\n", "") and client.returncode == 0


def test_output_is_that_of_the_last_attempt(daemon, poolctl):
    daemon.start()
    done = poolctl("map", "--output", "--retries", 1, "--retry-delay", "1ms", "-c",
                   'echo "$1$POOLD_ATTEMPT"; [ "$POOLD_ATTEMPT" = 2 ]', input="a\nb\n")
    assert done.stdout == "a2\nb2\n"


def test_a_refusal_stops_it(daemon, poolctl, gate):
    daemon.start(one_worker(queue_capacity=2))
    error = poolctl("map", *gate().argv, input=numbers(10), code=75).stderr
    assert "after 3 items" in error and total(daemon, "sh:1") == 3


def test_discarded_items_are_told(daemon, poolctl, gate):
    daemon.start(one_worker(queue_capacity=2, rejection="discard"))
    assert "7 of the jobs were discarded" in poolctl("map", *gate().argv, input=numbers(10)).stderr


def test_block_is_paced_by_the_pool_and_prints_meanwhile(daemon, poolctl):
    daemon.start(one_worker(queue_capacity=1))
    assert poolctl("map", "--block", "--output", "echo", input=numbers(80)).stdout == numbers(80)


def test_the_caller_runs_what_the_pool_hands_back(daemon, poolctl, gate):
    daemon.start(one_worker(queue="direct", rejection="caller-runs"))
    daemon.submit(gate().argv)
    done = poolctl("map", "--output", "-e", "V=v", "-c", 'echo "$1$V$POOLD_WORKER"; cat',
                   input=numbers(40))
    assert done.stdout == numbers(40).replace("\n", "v\n")
    assert daemon.pool()["caller_runs"] == 40


def test_a_halted_batch_stops_the_input(daemon, poolctl):
    daemon.start().call("pool.pause", pool="default")
    client = poolctl.spawn("map", "-j", 1, "--halt", 1, "false", stdin=subprocess.PIPE)
    feed(client, "a\nb\nc\n")
    wait_for(lambda: total(daemon, "false:1") == 3)
    daemon.call("pool.resume", pool="default")
    daemon.call("job.await", ids=[[1, 3]])
    feed(client, "d\n")
    assert client.wait(DEADLINE) == 1
    assert "after 3 items" in client.communicate()[1]
    assert [job["state"] for job in poolctl.json("ls")] == ["failed", "cancelled", "cancelled"]


def test_it_rides_through_crashes_while_blocked(daemon, poolctl):
    daemon.start(one_worker(queue_capacity=2))
    client = poolctl.spawn("map", "--block", "--output", "echo", stdin=subprocess.PIPE)
    daemon.call("pool.pause", pool="default")
    feed(client, numbers(30))
    for _ in range(2):
        daemon.wait_pool(blocked=1)
        daemon.kill()
        daemon.start()
    daemon.call("pool.resume", pool="default")
    assert client.communicate(timeout=DEADLINE) == (numbers(30), "")
    assert client.returncode == 0 and total(daemon, "echo:1") == 30


def test_a_limit_above_the_pools_size_gets_a_warning(daemon, poolctl):
    daemon.start({"pools": {"two": {"max_size": 2}}})
    warned = ["max_size of pool two is 2" in poolctl("map", "-p", "two", "-j", limit, "true",
                                                     input="a\n").stderr for limit in (2, 3)]
    assert warned == [False, True]
