"""Makes formats/N, a state folder of today's format N as text, with the real programs.

    make fixture

Later releases must open it, so it is made once for each format, before that is released.
"""

import contextlib
import json
import shutil
import signal
import sqlite3
from pathlib import Path

from harness import Daemon, Json, Sandbox, wait_for
from harness.crashing import kill, worker_of
from harness.notices import wait_told

FORMATS = Path(__file__).resolve().parent / "formats"
CONFIG = {
    "daemon": {"stop_grace": "10ms", "retain": "36500d"},
    "resources": {"cpus": 2, "memory": "1G", "gpus": ["a"], "db": 1},
    "pools": {
        "default": {"max_size": 1},
        "paused": {"max_size": 1},
        "full": {"max_size": 1, "queue_capacity": 1, "rejection": "discard"},
    },
}
# These depend on the machine, or on the workers of the moment.
UNSTORED = {"user", "owner", "next_run_at", "workers", "running", "completed"}


def assert_holds(found: Json, expected: Json) -> None:
    """Later releases may add members."""
    if isinstance(expected, dict):
        for name in expected.keys() - UNSTORED:
            assert_holds(found[name], expected[name])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == expected


def submit(daemon: Daemon, job: Json, **fields: Json) -> int:
    """Nothing of this machine goes into the job."""
    return daemon.submit(job, cwd="/", base_env={"PATH": "/usr/bin:/bin"}, **fields)


def start_sleeper(daemon: Daemon, **fields: Json) -> Json:
    """Returns the job's id and its process's."""
    job = submit(daemon, ["/bin/sh", "-c", "echo $$; exec sleep 600"], **fields)
    return job, int(daemon.call("job.output", id=job, follow=True)["stdout"])


def add_finished(daemon: Daemon) -> None:
    daemon.wait(submit(daemon, "echo out; echo err >&2", name="both streams", key="once"))
    daemon.wait(submit(daemon, "echo $POOLD_ATTEMPT; exit 3", retries=1, retry_delay=0))
    daemon.wait(submit(daemon, "kill -USR1 $$"))
    daemon.wait(submit(daemon, ["no-such-program", {"base64": "/w=="}]))
    daemon.wait(submit(daemon, ["sleep", "600"], timeout="10ms"))
    cancelled, _ = start_sleeper(daemon)
    daemon.call("job.cancel", ids=[cancelled])
    daemon.wait(cancelled)
    lost, pid = start_sleeper(daemon)
    kill(worker_of(pid))
    daemon.wait(lost)
    start_sleeper(daemon)
    daemon.restart()


def add_unfinished(daemon: Daemon) -> None:
    daemon.wait_state(submit(daemon, "exit 1", retries=1, retry_delay="36500d"), "waiting")
    daemon.call("pool.update", pool="paused", max_size=2, core_size=1, worker={"nice": 5})
    daemon.call("pool.pause", pool="paused")
    for word, priority in [("second", 0), ("first", 5)]:
        submit(daemon, 'echo "$1 $WHO $(cat)"', args=[word], pool="paused", priority=priority,
               env={"WHO": "env"}, stdin="input")
    daemon.call("pool.pause", pool="full")
    for _ in range(2):
        submit(daemon, ["true"], pool="full")


def add_graph(daemon: Daemon) -> None:
    """Job 1 has succeeded, and job 2 has failed."""
    daemon.wait(submit(daemon, ["true"], batch="graph", after=[2]))
    submit(daemon, ["true"], batch="graph", name="held", hold=True, after=[1], after_any=[2])
    submit(daemon, ["true"], name="last", after_any=["@graph"])


def add_needs(daemon: Daemon) -> None:
    daemon.call("batch.open", name="needs", rate="10/s")
    needs: Json = {"batch": "needs", "cpus": 0.5, "gpus": 1, "uses": {"db": 1}}
    daemon.wait(submit(daemon, ["true"], memory="auto", **needs))
    submit(daemon, ["true"], memory="100M", hold=True, **needs)


def add_items(daemon: Daemon) -> None:
    daemon.call("batch.open", name="items", halt_percent=50)
    pruned = daemon.wait(submit(daemon, ["true"], batch="items", items="pruned"))
    daemon.wait(submit(daemon, "echo $1", args=["%"], slot_mark="%", shell="/bin/sh",
                       batch="items", items="kept"))
    daemon.call("job.prune", ids=[pruned["id"]])


def add_schedules(daemon: Daemon) -> None:
    for name, timing in [("rate", {"every": "36500d", "initial_delay": "3650d"}),
                         ("cron", {"cron": "0 3 * * *", "timezone": "UTC", "missed": "skip"})]:
        daemon.call("schedule.add", name=name, command="echo $WHO", cwd="/", env={"WHO": name},
                    **timing)
    daemon.call("schedule.pause", name="cron")
    daemon.wait(daemon.call("schedule.run", name="rate")["id"])
    submit(daemon, ["true"], delay="3650d")


def add_notices(daemon: Daemon) -> None:
    """One is sent. The other is owed, since its line fails in this daemon's folder."""
    daemon.call("batch.open", name="told", mail="root", notify_on="missed")
    daemon.wait(submit(daemon, "echo sent", notify="true", leftovers="wait", cwd_optional=True,
                       env_file="-absent", batch="told"))
    wait_told(daemon)
    job = submit(daemon, "echo owed", env={"WHO": "env"},
                 notify='cd "${POOLD_SOCKET%/*}/told" 2>/dev/null && cat >"$WHO"')
    wait_for(lambda: any(each["tries"] for each in daemon.job(job)["notices"]))
    daemon.call("job.prune", ids=[job])
    daemon.call("schedule.add", name="late", cron="0~30 3 29 2 *", jitter="1ms", command="true")


def add_edited(daemon: Daemon) -> None:
    daemon.call("pool.add", pool="added", max_size=3, defaults={"timeout": "1h"})
    job = submit(daemon, "stty size", pool="added", hold=True)
    daemon.call("job.set", ids=[job], set={"tty": True, "tty_rows": 9, "hold": False})
    daemon.wait(job)


def describe(daemon: Daemon) -> Json:
    ids = [job["id"] for job in daemon.call("job.list")["jobs"]]
    return {
        "jobs": [daemon.call("job.get", id=job, env=True) for job in ids],
        "output": [[daemon.output(job, stream).decode() for stream in ("stdout", "stderr")]
                   for job in ids],
        "pools": daemon.call("pool.list")["pools"],
        "batches": daemon.call("batch.list")["batches"],
        "schedules": daemon.call("schedule.list")["schedules"],
    }


def save(daemon: Daemon, expected: Json) -> Path:
    with contextlib.closing(sqlite3.connect(daemon.state / "poold.db")) as database:
        pragmas = {name: database.execute(f"PRAGMA {name}").fetchone()[0]
                   for name in ("auto_vacuum", "application_id", "user_version")}
        script = [*(f"PRAGMA {name} = {value};" for name, value in pragmas.items()),
                  *database.iterdump()]
    target = FORMATS / str(pragmas["user_version"])
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(daemon.state / "logs", target / "logs")
    shutil.copy(daemon.config, target)
    shutil.copy(daemon.state / "poold.mark", target)
    (target / "poold.sql").write_text("\n".join(script) + "\n")
    parts = [f'"{name}": [\n' + ",\n".join(map(json.dumps, items)) + "\n]"
             for name, items in expected.items()]
    (target / "expected.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")
    return target


def main() -> None:
    with contextlib.closing(Sandbox()) as sandbox:
        daemon = sandbox.daemon().start(CONFIG)
        add_finished(daemon)
        add_unfinished(daemon)
        add_graph(daemon)
        add_needs(daemon)
        add_items(daemon)
        add_schedules(daemon)
        add_notices(daemon)
        add_edited(daemon)
        job, pid = start_sleeper(daemon)
        daemon.call("job.pause", ids=[job])
        expected = describe(daemon)
        worker = worker_of(pid)
        # This leaves the job running.
        daemon.stop(signal.SIGUSR2)
        kill(worker, *worker.children())
        print(save(daemon, expected))


if __name__ == "__main__":
    main()
