"""Notices of jobs, batches and schedules."""

import contextlib
import http.server
import json
import os
import random
import signal
import sqlite3
import subprocess
import threading

import psutil
import pytest

from harness import DEADLINE, ROOT, SELDOM, RpcError, wait_for
from harness.crashing import fault, kill, lines, wait_killed, worker_of
from harness.machine import POOLS, UIDS
from harness.manual import blocks, write_script
from harness.notices import Inbox, wait_told


@pytest.fixture
def inbox(folder):
    return Inbox(folder)


def tell(daemon, job, **fields):
    record = daemon.run(job, **fields)
    wait_told(daemon)
    return record


def run_schedule(daemon, name="s"):
    daemon.wait(daemon.call("schedule.run", name=name)["id"])
    wait_told(daemon)


def wait_tries(daemon, job, tries):
    def failed():
        notice = daemon.job(job)["notices"][0]
        return notice["tries"] >= tries and notice

    return wait_for(failed, f"try {tries}")


def test_a_notice_gets_the_result_the_output_and_the_jobs_surroundings(daemon, inbox, poolctl):
    daemon.start()
    job = poolctl.submit("-n", "build", "--notify", inbox.line, "-e", "OWN=1", "-c",
                         "echo err >&2; echo out; exit 3", env={"DISPLAY": ":7"})
    daemon.wait(job)
    wait_told(daemon)
    [notice] = inbox.notices()
    assert notice.pop("POOLD_SUMMARY").startswith("job 1 (build) failed with exit code 3 after ")
    assert {"POOLD_JOB_ID": "1", "POOLD_STATE": "failed", "POOLD_EXIT_CODE": "3", "OWN": "1",
            "POOLD_NAME": "build", "DISPLAY": ":7", "PWD": str(daemon.folder),
            "input": b"out\nerr\n"}.items() <= notice.items()
    assert "notify was sent at" in poolctl("show", job).stdout


def test_every_way_to_end_has_one_notice(daemon, inbox, gate, poolctl):
    full = {"max_size": 1, "queue_capacity": 1}
    daemon.start({"daemon": {"stop_grace": "10ms"}, "pools": {
        "drop": {**full, "rejection": "discard"}, "evict": {**full, "rejection": "discard-oldest"},
        "caller": {**full, "rejection": "caller-runs"}, "closing": {},
        "hooked": {"hooks": {"before": "false"}}}})
    expected = {}

    def submit(state, code, job, **fields):
        number = daemon.submit(job, notify=inbox.line, **fields)
        expected[str(number)] = (state, code)
        return number

    def running(state, code):
        held = gate()
        return submit(state, code, held.argv), held.wait_started()

    submit("succeeded", "0", ["true"])
    failed = submit("failed", "4", "exit 4", retries=2, retry_delay=0)
    submit("skipped", "", ["true"], after=[failed])
    submit("failed", "137", "kill -KILL $$")
    submit("failed", "127", ["no-such-program"])
    submit("failed", "", ["true"], cwd="/no/such/folder")
    submit("failed", "", ["true"], env_file="/no/such/file")
    submit("failed", "", ["true"], pool="hooked")
    submit("failed", "137", "dd if=/dev/zero bs=80M count=1 status=none | sleep 30", memory="8M")
    submit("timed-out", "143", ["sleep", "30"], timeout=0.05)
    daemon.call("job.await", ids=list(map(int, expected)))
    submit("skipped", "", ["true"], after=[failed])
    daemon.call("job.cancel", ids=[submit("cancelled", "", ["true"], hold=True)])
    daemon.call("job.cancel", ids=[running("cancelled", "143")[0]])
    lost, pid = running("lost", "")
    kill(worker_of(pid))
    daemon.wait(lost)
    for pool in ("drop", "evict", "caller", "closing"):
        daemon.call("pool.pause", pool=pool)
    daemon.submit(["true"], pool="drop")
    submit("discarded", "", ["true"], pool="drop")
    submit("discarded", "", ["true"], pool="evict")
    daemon.submit(["true"], pool="evict")
    submit("cancelled", "", ["true"], pool="closing")
    daemon.call("pool.shutdown", pool="closing", now=True)
    daemon.call("pool.resume", pool="caller")
    blocker = gate()
    for _ in range(2):
        daemon.submit(blocker.argv, pool="caller")
    own = poolctl.submit("-p", "caller", "--notify", inbox.line, "-c", "exit 5")
    expected[str(own)] = ("failed", "5")
    running("interrupted", "143")
    wait_told(daemon)
    daemon.stop()
    told = [(each["POOLD_JOB_ID"], (each["POOLD_STATE"], each["POOLD_EXIT_CODE"]))
            for each in inbox.notices()]
    assert sorted(told) == sorted(expected.items())


@pytest.mark.parametrize("when, told", [
    (None, "quiet loud broken mended"), ("failure", "broken"), ("success", "quiet loud mended"),
    ("output", "loud"), ("recovery", "mended"), ("missed", ""), ([], ""),
    (["output", "Failure", "success"], "quiet loud broken mended"),
])
def test_notify_on(daemon, inbox, when, told):
    daemon.start()
    for name, line in [("quiet", "true"), ("loud", "echo x >&2"), ("broken", "false"),
                       ("mended", "[ $POOLD_ATTEMPT = 2 ]")]:
        tell(daemon, line, name=name, notify=inbox.line, notify_on=when, retries=1, retry_delay=0)
    assert inbox.each("POOLD_NAME") == told.split()


@pytest.mark.parametrize("when, told", [(None, "2 3"), ("recovery,failure", "2 3 4")])
def test_a_schedule_tells_of_failures(daemon, inbox, folder, when, told):
    daemon.start({"schedules": {"s": {"cron": SELDOM, "command": f"exit $(cat {folder}/code)",
                                      "notify": inbox.line, "notify_on": when}}})
    for code in "01100":
        (folder / "code").write_text(code)
        daemon.restart()
        run_schedule(daemon)
    assert inbox.each("POOLD_JOB_ID") == told.split()


def test_a_schedule_tells_of_missed_runs(daemon, inbox, gate):
    held = gate()
    daemon.start({"pools": {"default": {"max_size": 2}}})
    daemon.call("schedule.add", name="s", every=0.01, missed="skip", argv=held.argv,
                notify=inbox.line, notify_on="missed", env={"OWN": "1"})
    held.wait_started()
    daemon.run(["sleep", "0.03"])  # so that at least two of its times have passed
    held.release()
    held.wait_started(2)
    wait_told(daemon)
    missed = daemon.call("schedule.get", name="s")["missed_runs"]
    notice = inbox.notices()[-1]
    assert missed >= 2 and notice["POOLD_SUMMARY"].endswith(f"has missed {missed} in all")
    assert (notice["POOLD_STATE"], notice["POOLD_JOB_ID"], notice["OWN"]) == ("missed", "", "1")
    daemon.call("schedule.remove", name="s")  # or a new run could outlast the cancel at the end


def test_a_pools_defaults_tell_of_a_job_a_batch_and_a_failed_run(daemon, inbox, poolctl):
    daemon.start({"pools": {"default": {"defaults": {"notify": inbox.line}}},
                  "schedules": {"s": {"cron": SELDOM, "command": "true", "batch": "runs"}}})
    poolctl("run", "true")
    wait_told(daemon)
    poolctl("run", "--notify", "", "false", code=1)
    run_schedule(daemon)
    poolctl("map", "--wait", "true", input="a\nb\nc\n")
    wait_told(daemon)
    first, second = inbox.each("POOLD_SUMMARY")
    assert first.startswith("job 1 (true) succeeded")
    assert second == "batch true:1 succeeded: 3 succeeded"


def test_missed_notices_that_fail_do_not_pile_up(daemon):
    daemon.start().call("schedule.add", name="s", every=0.001, missed="skip", command="sleep 0.005",
                        notify="false", notify_on="missed")
    wait_for(lambda: daemon.count(all=True) > 30)
    assert 1 <= daemon.call("daemon.info")["notices_owed"] <= 5
    daemon.call("schedule.remove", name="s")
    daemon.stop(signal.SIGUSR2)


@pytest.mark.parametrize("own, mailed, notified", [
    ({}, "false", "false"),
    ({"notify_on": "success"}, "true", "true"),
    ({"mail": "me", "notify_on": "success"}, "true", "false"),
    ({"notify": "LINE", "notify_on": "success"}, "false", "true"),
    ({"mail_on": "success,failure", "notify": ""}, "true false", ""),
])
def test_ones_own_notify_on_spares_the_pools_other_notice(daemon, inbox, own, mailed, notified):
    defaults = {"notify": inbox.line, "mail": "ops", "notify_on": "failure"}
    daemon.start({"pools": {"default": {"defaults": defaults}}}, env={"PATH": inbox.path})
    for name in ("true", "false"):
        tell(daemon, [name], name=name, **{key: value.replace("LINE", inbox.line)
                                           for key, value in own.items()})
    assert [mail["Subject"].split()[5][1:-1] for mail in inbox.mails()] == mailed.split()
    assert inbox.each("POOLD_NAME") == notified.split()


def test_a_batch_keeps_its_pools_notice_whichever_job_ends_last(daemon, inbox):
    daemon.start({"pools": {"p": {"defaults": {"notify": inbox.line}}}})
    first = daemon.submit("echo said", batch="b", pool="p", hold=True)
    last = daemon.submit(["true"], batch="b", notify="true", after=[first])
    daemon.submit(["true"], batch="quiet", pool="p", notify="")
    daemon.call("job.release", ids=[first])
    daemon.wait(last)
    wait_told(daemon)
    assert [(each["POOLD_BATCH"], each["input"]) for each in inbox.notices()] == [
        ("b:1", b"said\n")]


def test_a_sendmail_may_deliver_in_the_background(daemon, inbox, folder, gate):
    held = gate()
    write_script(folder / "sendmail", f"{{ ({held.command}); touch delivered; }} &")
    tell(daemon.start(), ["true"], mail="ops", env={"PATH": inbox.path})
    held.release()
    wait_for(lambda: (folder / "delivered").exists())


def test_a_job_that_its_env_file_fails_is_still_told_of(daemon, inbox, folder):
    (folder / "vars").write_bytes(b"A\0=1")
    tell(daemon.start(), ["true"], env_file="vars", notify=inbox.line)
    assert inbox.each("POOLD_STATE") == ["failed"]


def test_a_batch_has_one_notice_although_its_input_pauses_across_a_crash(daemon, inbox, poolctl):
    daemon.start()
    with poolctl.spawn("map", "-b", "b", "--notify", inbox.line, "-c", "echo is $1; exit $1",
                       stdin=subprocess.PIPE) as feeder:
        feeder.stdin.write("0\n")
        feeder.stdin.flush()

        def due():
            batches = daemon.call("batch.list")["batches"]
            return batches and batches[0]["notices"] and batches[0]["notices"][0]["due_at"]

        first = wait_for(due)
        daemon.kill()
        daemon.start()
        wait_for(lambda: due() > first, "the notice to be put off")
        feeder.communicate("7\n0\n", timeout=DEADLINE)
    poolctl("wait", "-b", "b", code=1)
    wait_told(daemon)
    [notice] = inbox.notices()
    assert notice["POOLD_SUMMARY"].startswith("batch b:1 failed: 2 succeeded, 1 failed; job 2 (")
    assert [notice[key] for key in ("POOLD_BATCH", "POOLD_JOB_ID", "POOLD_EXIT_CODE", "input")] == [
        "b:1", "2", "1", b"is 7\n"]


def test_a_batch_that_is_retried_recovers(daemon, inbox, poolctl, folder):
    daemon.start()
    poolctl("batch", "new", "b", "--mail", "ops", "--notify-on", "failure,recovery")
    for line in ("test -e ready", "true"):
        poolctl("submit", "-b", "b", "-c", line, env={"PATH": inbox.path})
    for _ in range(3):
        poolctl("wait", code=None)
        wait_told(daemon)
        (folder / "ready").touch()
        poolctl("retry", "1")
    poolctl("wait")
    wait_told(daemon)
    assert [mail["Subject"].split()[5] for mail in inbox.mails()] == ["failed:", "succeeded:"]


def test_a_job_file_has_a_notice_and_so_may_its_jobs(daemon, inbox, poolctl):
    daemon.start()
    jobs = [{"argv": ["true"]}, {"argv": ["false"], "notify": inbox.line}]
    poolctl("submit", "--file", "-", "--notify", inbox.line, input=json.dumps(jobs))
    poolctl("wait", code=1)
    wait_told(daemon)
    assert [each.split()[0] for each in inbox.each("POOLD_SUMMARY")] == ["job", "batch"]


@pytest.mark.parametrize("name", [
    "plain", "x\nBcc: other@example.org", "=?UTF-8?B?ZXZpbA==?=", "größe " * 9, "$(touch hit)"])
def test_names_and_output_stay_text_in_a_mail(daemon, inbox, folder, name):
    output = b".\nFrom x\nTo: y\r\n\xff\0 =41 \n" + b"long " * 400
    (folder / "output").write_bytes(output)
    daemon.start()
    tell(daemon, ["cat", "output"], name=name, mail="ops@example.org, root", notify=inbox.line,
         env={"PATH": inbox.path, "MAILFROM": "jobs@example.org"})
    [mail], [raw], [summary] = inbox.mails(), inbox.raw_mails(), inbox.each("POOLD_SUMMARY")
    assert summary.startswith("job 1 (" + name.replace("\n", "\\n")[:40])
    assert mail["Subject"].split(": ", 1)[1] == summary
    assert mail["Arguments"] == "-i -f jobs@example.org ops@example.org root"
    assert (mail["To"], mail["From"], mail["Bcc"]) == (
        "ops@example.org, root", "jobs@example.org", None)
    assert mail.get_payload(decode=True).endswith(b"\n\n" + output)
    assert raw.isascii() and max(map(len, raw.split(b"\n\n", 1)[1].split(b"\n"))) <= 76
    assert not (folder / "hit").exists()


@pytest.mark.parametrize("address", ["-oQ/tmp", "a\nBcc:b", "Ops <a@b>", "|prog", "/etc/file"])
def test_what_is_no_address_is_refused(daemon, poolctl, address):
    daemon.start()
    assert "not an address" in poolctl("submit", f"--mail={address}", "true", code=64).stderr
    with pytest.raises(RpcError, match="not an address"):
        daemon.submit(["true"], mail=[address])


def test_only_the_end_of_long_output_is_passed_on(daemon, inbox):
    tell(daemon.start(), "seq 100000; echo last >&2", notify=inbox.line)
    [notice] = inbox.notices()
    head, rest = notice["input"].split(b"\n", 1)
    assert (head, len(rest)) == (b"[the first 523364 bytes are left out]", 65536)
    assert rest.endswith(b"\n100000\nlast\n")


def test_a_notice_that_fails_is_tried_again_even_once_its_job_is_pruned(daemon, inbox, poolctl):
    daemon.start()
    job = daemon.run("echo hello", notify=f"cat up || exit 9; {inbox.line}")["id"]
    assert "exit code 9: cat: up: No such file" in wait_tries(daemon, job, 1)["reason"]
    for command in ("show", "why"):
        assert "notify has failed" in poolctl(command, job).stdout
    assert "poold_notices_failing 1\n" in poolctl("metrics").stdout
    assert "1 have failed" in poolctl("daemon", "status").stdout
    assert "notify could not tell that job 1" in daemon.log_text()
    assert daemon.call("job.prune", ids=[job])["count"] == 1
    daemon.kill()
    (daemon.folder / "up").touch()
    wait_told(daemon.start())
    assert [notice["input"] for notice in inbox.notices()] == [b"hello\n"]
    daemon.stop()
    assert query(daemon, "SELECT count(*) FROM notices UNION SELECT count(*) FROM blobs") == [(0,)]


def query(daemon, statement):
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database, database:
        return database.execute(statement).fetchall()


def test_a_notice_is_given_up_in_the_end(daemon, poolctl):
    job = daemon.start().run(["true"], notify="false")["id"]
    wait_tries(daemon, job, 1)
    daemon.stop(signal.SIGUSR2)
    query(daemon, "UPDATE notices SET tries = 29, due_at = 0, state = 0")
    wait_told(daemon.start())
    assert "notify was given up after 30 tries" in poolctl("show", job).stdout


def test_a_notice_under_way_outlives_the_daemon_and_is_sent_once(daemon, gate):
    held = gate()
    job = daemon.start().submit(["true"], notify=held.command)
    held.wait_started()
    daemon.kill()
    assert daemon.start().job(job)["notices"][0]["state"] == "sending"
    held.release()
    wait_told(daemon)
    assert (len(held.pids()), daemon.job(job)["notices"][0]["tries"]) == (1, 1)


def test_a_notice_whose_sender_is_killed_is_sent_again(daemon, gate):
    held = gate()
    job = daemon.start().submit(["true"], notify=held.command)
    shell = psutil.Process(held.wait_started())
    kill(shell.parent(), shell)
    assert wait_tries(daemon, job, 1)["reason"] == "it was cut short"
    held.wait_started(2)
    held.release()
    wait_told(daemon)


@pytest.mark.build("faults")
@pytest.mark.parametrize("point", ["before-notice", "after-notice"])
def test_a_crash_around_its_start_sends_it_once(daemon, inbox, point):
    daemon.start(env=fault(daemon, f"{point}:2:kill"))
    tell(daemon, ["true"], notify=inbox.line)
    daemon.submit(["true"], notify=inbox.line, delay=0.05)
    wait_killed(daemon)
    wait_told(daemon.start())
    assert inbox.each("POOLD_JOB_ID") == ["1", "2"]


def test_random_kills_of_the_daemon_lose_and_double_no_notice(daemon, folder):
    draw = random.Random(17)
    line = f"echo $POOLD_JOB_ID $POOLD_STATE >>{folder}/told"
    ids = []
    for _ in range(int(os.environ.get("POOLD_KILLS", "12"))):
        jobs = [{"command": draw.choice(["true", "false", "sleep 0.01"])} for _ in range(15)]
        ids += daemon.start().submit_many(jobs, notify=line)
        daemon.wait(draw.choice(ids[-15:]))
        daemon.kill()
    daemon.start().call("job.await", ids=ids)
    wait_told(daemon)
    assert sorted(lines(folder / "told")) == sorted(
        f"{job} {daemon.job(job)['state']}" for job in ids)


def test_a_notice_runs_as_its_jobs_user_under_the_pools_settings(machine, daemon, inbox):
    daemon.reload({"pools": {**POOLS, "shared": {**POOLS["shared"], "worker": {"nice": 7}}}})
    line = f"export NICE=$(nice); {inbox.line}"
    for pool in ("shared", "service"):
        machine.ctl("first", "run", "-p", pool, "-C", "/", "--notify", line, "true",
                    env={"PRIVATE": "1"})
        wait_told(daemon)
    assert [(int(each["UID"]), each["NICE"] == "7", "PRIVATE" in each)
            for each in inbox.notices()] == [
        (UIDS["first"], True, True), (UIDS["builder"], False, False)]


def test_a_user_who_is_no_longer_allowed_runs_no_notice(machine, daemon):
    job = machine.submit("first", "-p", "solo", "--hold", "--notify", "touch hit", "true")
    daemon.reload({"pools": {"solo": {"allow": ["second"]}}})
    daemon.call("job.cancel", ids=[job])
    assert "allow" in wait_tries(daemon, job, 1)["reason"]
    assert not (machine.home("first") / "hit").exists()
    daemon.stop(signal.SIGUSR2)


def test_one_users_hanging_notices_hold_up_no_other(machine, daemon, inbox, gate):
    held = gate()
    daemon.call("job.await", ids=daemon.submit_many([{"argv": ["true"]}] * 40, notify=held.command))
    held.wait_started(4)
    machine.submit("first", "-p", "shared", "--notify", inbox.line, "true")
    wait_for(inbox.notices)
    assert len(held.pids()) == 4
    held.release(count=40)
    wait_told(daemon)


class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.send_response(204)
        self.end_headers()

    do_GET = do_POST


def test_the_manuals_recipes(daemon, folder, poolctl):
    def run(script):
        env = {**daemon.env, "PATH": f"{folder}:{daemon.build}:{daemon.env['PATH']}"}
        subprocess.run(["sh", "-ec", script], cwd=folder, env=env, check=True, timeout=DEADLINE)

    desktop, webhook, switch = blocks((ROOT / "docs/notices.md").read_text(), "sh")[1:]
    for name, line in [("make", "seq 5"), ("notify-send", 'printf "%s|" "$@" >popup'),
                       ("report", "echo '\"no\" disk'; exit 2"), ("backup", "true")]:
        write_script(folder / name, line)
    daemon.start()
    run(desktop)
    poolctl("wait")
    wait_told(daemon)
    assert (folder / "popup").read_text().endswith("|3\n4\n5|")
    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        (folder / "hook.env").write_text(f"HOOK_URL=http://127.0.0.1:{server.server_port}/\n")
        for script, name in [(webhook, "report"), (switch, "backup")]:
            run(script.replace("@daily", f"'{SELDOM}'"))
            run_schedule(daemon, name)
        server.shutdown()
    text = json.loads(server.bodies[0])["text"]
    assert text.startswith("job 2 (report) failed") and text.endswith('\n"no" disk\n')
    assert server.bodies[1:] == [b""]
