"""`schedule show`, schedules' metrics, and the alert rules."""

import re
import subprocess

import pytest
import yaml

from harness import ROOT, SELDOM, ms

RULES = ROOT / "config/alerts.yml"


def add(daemon, name, *lines):
    """With a run for each line."""
    for line in lines:
        daemon.call("schedule.add", name=name, cron=SELDOM, command=line, replace=True)
        last = daemon.wait(daemon.call("schedule.run", name=name)["id"])
    return last


def samples(poolctl):
    text = poolctl("metrics").stdout
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    rows = [re.sub(r',owner="[^"]*"', "", line).split() for line in text.splitlines()]
    return {row[0]: float(row[1]) for row in rows if row[0] != "#"}


def test_show_has_the_definition_and_the_latest_runs(daemon, poolctl):
    add(daemon.start(), "s", *["true"] * 11, "exit 3")
    poolctl("schedule", "add", "s", "--replace", "--cron", SELDOM, "--jitter", "20m",
            "--mail", "ops", "-e", "SECRET=hunter2", "-c", "echo '\x1b'")
    text = poolctl("schedule", "show", "s").stdout
    assert re.search(r"^jitter +20m$", text, re.M) and re.search(r"^mail +ops$", text, re.M)
    assert re.search(r"^ +12 +failed +3 ", text, re.M)
    assert "hunter2" not in text and "\x1b" not in text
    shown = poolctl.json("schedule", "show", "s")
    assert [run["id"] for run in shown["recent_runs"]] == list(range(12, 2, -1))


def test_metrics_outlast_a_prune_and_a_crash(daemon, poolctl):
    good = add(daemon.start(), "s", "true")
    bad = add(daemon, "s", "sleep 0.05; false")
    daemon.call("schedule.add", name="new", cron="@reboot", command="true")
    daemon.call("job.prune", all=True)
    daemon.kill()
    found = samples(daemon.start().ctl)
    of_s = {name[15:].split("{")[0]: value for name, value in found.items()
            if name.endswith('{schedule="s"}')}
    assert of_s == pytest.approx({
        "last_success_timestamp_seconds": ms(good["finished_at"]) / 1000,
        "last_run_timestamp_seconds": ms(bad["finished_at"]) / 1000, "last_run_succeeded": 0,
        "last_run_duration_seconds": (ms(bad["finished_at"]) - ms(bad["started_at"])) / 1000,
        "next_run_timestamp_seconds": ms(daemon.call("schedule.next", name="s")["times"][0]) / 1000,
        "unfinished_run_seconds": 0, "runs_total": 2, "missed_runs_total": 0}, rel=0, abs=1e-4)
    assert found['poold_schedule_last_result{schedule="s",state="failed"}'] == 1
    assert found['poold_schedule_last_success_timestamp_seconds{schedule="new"}'] == 0
    assert 'poold_schedule_last_run_succeeded{schedule="new"}' not in found


def test_output_replaces_the_file_whole_or_not_at_all(daemon, poolctl, folder):
    (folder / "out").mkdir()
    target = folder / "out/poold.prom"
    target.write_text("old")
    target.chmod(0o604)
    poolctl("metrics", "--output", target, code=69)
    daemon.start()
    with target.open() as reader:
        assert poolctl("metrics", "--output", target).stdout == ""
        assert reader.read() == "old"
    assert "poold_failing 0\n" in target.read_text() and target.stat().st_mode & 0o777 == 0o604
    assert list(target.parent.iterdir()) == [target]
    poolctl("metrics", "--output", folder / "out", code=64)
    poolctl("metrics", "--output", folder / "absent/x", code=74)


# For each alert: a series, its values a minute apart, and the minutes at which it is off and on.
ALERTS = {
    "PooldMetricsStale": ("poold_metrics_timestamp_seconds", "0+60x20 1200x20", 25, 35),
    "PooldFailing": ("poold_failing", "0x5 1x5", 7, 9),
    "PooldDiskLow": ("poold_disk_low", "0x5 1x5", 7, 9),
    "PooldNoticesFailing": ("poold_notices_failing", "0 2x20", 10, 18),
    "PooldScheduleFailed": ('poold_schedule_last_run_succeeded{schedule="s"}', "1x5 0x5", 5, 7),
    "PooldScheduleHalted": ('poold_schedule_state{schedule="s",state="stopped"}', "0 1x20", 9, 12),
    "PooldScheduleStuck": (
        'poold_schedule_unfinished_run_seconds{schedule="s"}', "0+3600x20", 9, 14),
    "PooldScheduleMissedRuns": ('poold_schedule_missed_runs_total{schedule="s"}', "4x5 5x5", 5, 8),
}


def test_each_alert_fires_on_a_series_that_the_daemon_gives(daemon, poolctl, folder):
    add(daemon.start(), "s", "true")
    given = samples(poolctl)
    [group] = yaml.safe_load(RULES.read_text())["groups"]
    assert [rule["alert"] for rule in group["rules"]] == list(ALERTS)
    tests = []
    for alert, (series, values, off, on) in ALERTS.items():
        assert series in given
        firing = f'count(ALERTS{{alertname="{alert}",alertstate="firing"}}) or vector(0)'
        tests.append({
            "interval": "1m", "input_series": [{"series": series, "values": values}],
            "promql_expr_test": [
                {"expr": firing, "eval_time": f"{minute}m", "exp_samples": [{"value": count}]}
                for minute, count in [(off, 0), (on, 1)]]})
    (folder / "tests.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": tests}))
    subprocess.run(["promtool", "test", "rules", folder / "tests.yml"], check=True)
