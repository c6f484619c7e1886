"""metrics, pool show's times, and the timeline, against the jobs' own records."""

import math
import subprocess
from xml.etree import ElementTree

import pytest

from harness import ms

SVG = "{http://www.w3.org/2000/svg}"
SPANS = {"wait": ("queued_at", "started_at"), "run": ("started_at", "finished_at")}
HOSTILE = ["</title><script>alert(1)</script>", "a&b \"c\" 'd' ]]> <!--", "\x1b[2J\x07\x01\n",
           "\ufffe\uffff", "%s%n", "é" * 200]


def run_mixture(daemon):
    """Returns the records of all the attempts."""
    daemon.start({"pools": {"p": {"max_size": 3}}})
    jobs = [{"argv": ["sleep", f"{n * 0.012:.3f}"]} for n in range(14)]
    jobs += [{"command": "exit 1", "retries": 2, "retry_delay": 0.01},
             {"argv": ["sleep", "9"], "timeout": 0.05}, {"argv": ["true"], "delay": 0.3}]
    ids = daemon.submit_many(jobs, pool="p")
    daemon.call("job.await", ids=ids)
    return [{"id": job, **attempt} for job in ids for attempt in daemon.job(job)["attempts"]]


def test_metrics_and_percentiles_are_what_the_jobs_did(daemon, poolctl):
    attempts = run_mixture(daemon)
    text = poolctl("metrics").stdout
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    samples = dict(line.split() for line in text.splitlines() if not line.startswith("#"))

    def sample(name, labels=""):
        return float(samples[f'poold_pool_{name}{{pool="p"{labels}}}'])

    assert sample("completed_total") == len(attempts) == 19
    assert [sample("attempts_total", f',result="{result}"')
            for result in ("succeeded", "failed", "timed-out", "lost")] == [15, 3, 1, 0]
    assert (sample("workers"), sample("queue_capacity")) == (3, math.inf)
    stats = poolctl.json("pool", "show", "p")["stats"]
    for kind, (begin, end) in SPANS.items():
        times = sorted(ms(attempt[end]) - ms(attempt[begin]) for attempt in attempts)
        assert sample(f"{kind}_seconds_count") == len(times)
        assert round(sample(f"{kind}_seconds_sum") * 1000) == sum(times)
        for bound, _ in stats[kind]["buckets"]:
            assert sample(f"{kind}_seconds_bucket", f',le="{bound:g}"') == \
                sum(time <= round(bound * 1000) for time in times)
        for percent in 50, 90, 99:
            true = times[math.ceil(len(times) * percent / 100) - 1]
            assert round(stats[kind][f"p{percent}"] * 1000) == pytest.approx(true, rel=1 / 63)
        assert round(stats[kind]["max"] * 1000) == times[-1]
    assert stats["run"]["sum"] * 0.9 <= stats["busy_seconds"] <= stats["worker_seconds"]
    shown = poolctl("pool", "show", "p").stdout
    assert all(words in shown for words in ("wait time", "(19 attempts)", "worker use"))


def test_a_delay_is_not_a_wait_and_a_restart_resets_only_what_it_says(daemon, poolctl):
    daemon.start()
    job = daemon.run("true", delay=0.2)
    assert ms(job["queued_at"]) - ms(job["submitted_at"]) >= 200
    daemon.restart()
    text = poolctl("metrics").stdout
    assert 'poold_pool_completed_total{pool="default"} 1\n' in text
    assert 'poold_pool_run_seconds_count{pool="default"} 0\n' in text


def test_the_timeline_has_every_attempt(daemon, poolctl):
    attempts = run_mixture(daemon)
    keys = ("id", "attempt", "worker", "state", "queued_at", "started_at", "finished_at")
    assert sorted([row[key] for key in keys] for row in poolctl.json("timeline")) == \
        [[attempt[key] for key in keys] for attempt in attempts]
    lines = poolctl("timeline").stdout.splitlines()
    assert lines[0].startswith("19 attempts in ")
    assert [line[:5].strip() for line in lines[1:5]] == ["p 1", "p 2", "p 3", "queue"]
    assert "15 succeeded" in lines[-1] and "4 failed" in lines[-1]
    assert max(map(len, lines)) == 100
    assert poolctl.json("timeline", "--pool", "default") == []
    assert daemon.call("job.timeline", since="2999-01-01T00:00:00Z")["rows"] == []


def test_the_longest_queue_counts_jobs_that_never_ran(daemon, poolctl):
    daemon.start()
    daemon.call("pool.pause", pool="default")
    daemon.submit_many([{"argv": ["true"]}] * 7 + [{"argv": ["true"], "hold": True}])
    poolctl("cancel", "--all")
    assert poolctl("timeline").stdout.endswith("longest queue 7\n")


def test_job_text_stays_text_in_the_picture(daemon, poolctl, folder):
    daemon.start()
    for name in HOSTILE:
        daemon.run(["true", {"base64": "/8A="}], name=name)
    poolctl("timeline", "--svg", "t.svg")
    picture = ElementTree.parse(folder / "t.svg").getroot()
    assert {node.tag.removeprefix(SVG) for node in picture.iter()} == \
        {"svg", "text", "rect", "path", "title"}
    tips = sorted(node.text for node in picture.iterfind(f"{SVG}rect/{SVG}title"))
    shown = [*HOSTILE[:2], r"\x1b[2J\x07\x01\n", r"\xef\xbf\xbe\xef\xbf\xbf", "%s%n"]
    assert [tip.split("\n")[1] for tip in tips] == \
        [rf"{name}: true \xff\xc0" for name in shown] + ["é" * 40 + "…"]
    assert "No such file" in poolctl("timeline", "--svg", "no/t.svg", code=74).stderr


def test_many_jobs_and_workers_are_merged(daemon, poolctl):
    daemon.start({"daemon": {"sync": "periodic"}, "pools": {"p": {"max_size": 60}}})
    ids = daemon.submit_many([{"argv": ["true"]}] * 2100 + [{"argv": ["false"]}], pool="p")
    daemon.call("job.await", ids=ids)
    text = poolctl("timeline", "--svg", "-").stdout
    picture = ElementTree.fromstring(text)
    labels = [node.text for node in picture.iter(f"{SVG}text")]
    assert {"p 1-2", "p 59-60", "2100 succeeded", "1 failed"} <= set(labels)
    assert any("1 failed" in node.text for node in picture.iter(f"{SVG}title"))
    assert len(text) < 400_000


def test_pages_of_the_timeline_leave_nothing_out(daemon):
    daemon.start()
    daemon.call("pool.pause", pool="default")
    ids = daemon.submit_many([{}] * 5000, argv=["true", "x" * 100])
    first = daemon.call("job.timeline")
    second = daemon.call("job.timeline", cursor=first["cursor"])
    assert [row[0] for row in first["rows"] + second["rows"]] == ids
    assert second["cursor"] is None
