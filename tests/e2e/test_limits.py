"""Each limit of docs/limits.md: the most is taken, and more is refused in words that name it."""

import pytest

MIB = 1 << 20


def pools(count):
    return "pools:\n" + "".join(f"  p{number}: {{}}\n" for number in range(count))


def test_the_fields_of_a_job(daemon):
    daemon.start({"pools": {"p" * 64: {}}})
    for field, most, more, named in [
        ("stdin", "x" * MIB, "x" * (MIB + 1), "1MiB"),
        ("name", "x" * 1024, "x" * 1025, "1024"),
        ("key", "x" * 1024, "x" * 1025, "1024"),
        ("pool", "p" * 64, "p" * 65, "64"),
        ("timeout", "36500d", "36500d1ms", "36500d"),
        ("timeout", 36500 * 86400, 1e300, "36500d"),
        ("max_output", 1 << 60, (1 << 60) + 1, str((1 << 60) + 1)),
        ("max_output", "1EiB", "2EiB", "1EiB"),
        ("retries", 1000000, 1000001, "1000000"),
        ("priority", 2**31 - 1, 2**31, "2147483647"),
    ]:
        assert daemon.run(["true"], **{field: most})["state"] == "succeeded"
        message = daemon.rpc.error("job.submit", argv=["true"], **{field: more}).message
        assert field in message and named in message.replace(" ", ""), message


def test_the_client_names_the_limits_of_a_request(daemon, poolctl):
    daemon.start()
    assert poolctl("run", "-i", "wc", "-c", input="x" * MIB).stdout == f"{MIB}\n"
    assert "1MiB" in poolctl("schedule", "add", "s", "--every", "1h", "-i", "cat",
                             input="x" * (MIB + 1), code=64).stderr
    words = ["\x01" * 100000] * 8  # JSON needs six bytes for each
    assert "4MiB" in poolctl("submit", "true", *words, code=64).stderr.replace(" ", "")


def test_ids_in_a_selector_and_jobs_on_a_page(daemon):
    daemon.start()
    ranges = [[number, number] for number in range(1, 200002, 2)]
    assert daemon.call("job.select", ids=ranges[:-1])["count"] == 0
    error = daemon.rpc.error("job.select", ids=ranges)
    assert error.reason == "too-large" and "100000" in error.message
    assert daemon.call("job.list", limit=10000)["jobs"] == []
    assert "10000" in daemon.rpc.error("job.list", limit=10001).message


def test_jobs_in_a_bulk_submit_and_dependencies_of_one(daemon):
    job = daemon.start().run(["true"])["id"]
    daemon.call("job.submit_many", jobs=[{"argv": ["true"]}] * 1000, check=True)
    error = daemon.rpc.error("job.submit_many", jobs=[{"argv": ["true"]}] * 1001)
    assert error.reason == "too-large" and "1000" in error.message
    assert daemon.run(["true"], after=[job] * 100000)["state"] == "succeeded"
    for after in [job] * 100001, ["1-100001"]:
        error = daemon.rpc.error("job.submit", argv=["true"], after=after)
        assert error.reason == "too-large" and "100000" in error.message


def test_a_check_of_many_jobs_with_many_dependencies(daemon):
    daemon.start()
    last = 0
    while last < 20000:
        last = daemon.call("job.submit_many", jobs=[{}] * 1000,
                           defaults={"argv": ["true"], "hold": True})["ids"][-1]
    request = {"defaults": {"argv": ["true"], "after": [f"1-{last}"]}, "check": True}
    daemon.call("job.submit_many", jobs=[{}] * 1000, **request)
    error = daemon.rpc.error("job.submit_many", jobs=[{}] * 999 + [{"after": [last + 1]}],
                             **request)
    assert (error.reason, error.data["index"]) == ("not-found", 999)
    shifting = [{"after": [f"{first}-{first + 15000}"]} for first in range(1, 1000)]
    daemon.call("job.cancel", ids=[16000])
    daemon.call("job.prune", ids=[16000])
    daemon.call("job.submit_many", jobs=shifting, **request)
    for refs, reason in [(["1-16000"], "not-found"), (["1-15000"] * 7, "too-large")]:
        error = daemon.rpc.error("job.submit_many", jobs=shifting + [{"after": refs}], **request)
        assert (error.reason, error.data["index"]) == (reason, 999)


def test_commas_in_a_string_are_not_counted_as_values(daemon):
    text = '\\"' + "," * 600000 + "\\"
    job = daemon.start().run(["wc", "-c"], stdin=text)
    assert int(daemon.output(job["id"])) == len(text)


def test_unfinished_jobs_of_a_user(daemon, poolctl):
    daemon.start({"daemon": {"max_jobs_per_user": 3}})
    daemon.call("pool.pause", pool="default")
    ids = [daemon.submit(["true"]) for _ in range(3)]
    assert "max_jobs_per_user" in poolctl("submit", "true", code=75).stderr
    daemon.call("job.cancel", ids=ids[:1])
    assert poolctl.submit("true") == ids[-1] + 1


def test_tail_searches_64_mib(daemon, poolctl):
    job = daemon.start().run(f"head -c {65 * MIB} /dev/zero; echo; echo last")["id"]
    assert poolctl("logs", "--tail", 1, job).stdout == "last\n"
    assert "64 MiB" in poolctl("logs", "--tail", 2, job, code=64).stderr


@pytest.mark.parametrize("most, more, named", [
    ("#" * MIB, "#" * (MIB + 1), "1 MiB"),
    (pools(1023), pools(1024), "1024"),
    ("pools: {p: {max_size: 4096}}", "pools: {p: {max_size: 4097}}", "4096"),
    ("daemon: {max_jobs_per_user: 10000000}", "daemon: {max_jobs_per_user: 10000001}", "10000000"),
], ids=["bytes", "pools", "workers", "jobs"])
def test_the_config(daemon, most, more, named):
    assert daemon.check(most).returncode == 0
    refusal = daemon.check(more)
    assert refusal.returncode == 78 and named in refusal.stderr


def test_a_config_that_nests_or_expands_too_far(daemon):
    assert "levels" not in daemon.check("[" * 32 + "]" * 32).stderr
    assert "32 levels" in daemon.check("[" * 33 + "]" * 33).stderr
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    assert "32 MiB" in daemon.check("a0: &a0 x\n" + doubling).stderr


def test_2000_config_errors_are_listed(daemon):
    lines = daemon.check("".join(f"key{n}: 1\n" for n in range(2005))).stderr.splitlines()
    assert len(lines) == 2001 and "5 more" in lines[-1]


def test_the_most_pools_are_served(daemon, poolctl):
    daemon.start(pools(1023))
    assert len(poolctl.json("pools")) == 1024
    assert daemon.run(["true"], pool="p1022")["state"] == "succeeded"
    assert "4096" in poolctl("pool", "set", "p0", "--max-size", 4097, code=64).stderr
