"""Jobs' cgroups, under a real kernel and systemd. The tests share one machine, and run in turn."""

import json
import os
import shlex
from pathlib import Path

import pytest

from harness import wait_for
from harness.vm import PROGRAMS, virtual_machine

MB = 1 << 20
PATIENCE = 120
CONFIG = """daemon: {stop_grace: 1s}
resources: {cpus: 8, memory: 700M, gpus: [a, b]}
pools: {default: {max_size: 4, defaults: {kill_grace: 1s}%s}}
"""
USERS = {"root": (0, "/root"), "ana": (1000, "/home/ana"), "bo": (1001, "/home/bo")}
# Holds until the file named after the job appears, with a child that has left its session.
HELD = ("(setsid env -i sleep 10000 & echo $! >/tmp/orphan.$USER.$POOLD_JOB_ID); "
        "until [ -e /tmp/go.$USER.$POOLD_JOB_ID ]; do sleep 0.5; done; "
        "kill $(cat /tmp/orphan.$USER.$POOLD_JOB_ID)")


def hog(megabytes, then="sleep 1000"):
    return f"dd if=/dev/zero bs={megabytes}M count=1 status=none | {{ {then}; }}"


class Account:
    def __init__(self, machine, name):
        self.machine, self.name = machine, name
        self.uid, self.home = USERS[name]
        self.systemctl = "systemctl --user" if self.uid else "systemctl"

    def run(self, line):
        env = f"HOME={self.home} USER={self.name} XDG_RUNTIME_DIR=/run/user/{self.uid}"
        return self.machine.control(
            "run", f"cd {self.home}; setpriv --reuid {self.uid} --regid {self.uid} --clear-groups "
            f"env -i PATH=/opt:/usr/bin {env} sh -c {shlex.quote(line)}")

    def json(self, words):
        return json.loads(self.run(f"poolctl {words} --json"))

    def submit(self, flags, line):
        return int(self.run(f"poolctl submit {flags} -c {shlex.quote(line)}"))

    def wait(self, job):
        self.run(f"poolctl wait --timeout {PATIENCE} {job} 2>/dev/null || true")
        return self.json(f"show {job}")

    def hold(self, flags):
        """Returns the job, and the pid of its orphan."""
        job = self.submit(flags, HELD)
        line = f"cat /tmp/orphan.{self.name}.{job} 2>/dev/null || true"
        return job, int(wait_for(lambda: self.run(line), "the orphan", PATIENCE))

    def release(self, job):
        self.run(f"touch /tmp/go.{self.name}.{job}")

    def group_of(self, pid):
        return "/sys/fs/cgroup" + self.run(f"cut -d: -f3 /proc/{pid}/cgroup").strip()

    def wait_gone(self, path):
        wait_for(lambda: self.run(f"[ -e {path} ] || echo gone"), f"{path} to go", PATIENCE)


@pytest.fixture(scope="module")
def machine():
    with virtual_machine(Path(os.environ["POOLD_BUILD"])) as made:
        (made.share / "system.yaml").write_text(CONFIG % ", allow: [bo]")
        (made.share / "user.yaml").write_text(CONFIG % "")
        made.control("up")
        made.control("run", f"""set -e; cd /share; install -D -t /opt {' '.join(PROGRAMS)}
            install -Dm644 -t /etc/systemd/system system/*
            install -Dm644 system.yaml /etc/poold/poold.yaml
            install -Dm644 -t /home/ana/.config/systemd/user user/*
            for user in ana bo; do install -Dm644 user.yaml /home/$user/.config/poold/poold.yaml
            done; systemctl daemon-reload; systemctl start poold user@1000 user@1001""")
        for name in ("ana", "bo"):
            Account(made, name).run("systemctl --user start dbus.socket")
        Account(made, "ana").run("systemctl --user start poold")
        Account(made, "bo").run("poolctl daemon start")
        yield made


@pytest.fixture(params=USERS, ids=["system service", "user service", "autostarted"])
def anyone(request, machine):
    return Account(machine, request.param)


@pytest.fixture(params=["root", "ana"], ids=["system service", "user service"])
def service(request, machine):
    return Account(machine, request.param)


def test_jobs_that_start_together_each_get_a_group_with_their_limits(anyone):
    line = "cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); pwd; cat memory.max cpu.weight"
    jobs = anyone.run(f"""poolctl pool pause default >/dev/null 2>&1; for _ in 1 2 3 4; do
        poolctl submit --cpus 1.5 --memory 64M -c '{line}'; done
        poolctl pool resume default >/dev/null 2>&1""").split()
    for job in jobs:
        assert anyone.wait(job)["reason"] is None
        group, memory, weight = anyone.run(f"poolctl logs {job}").split()
        assert group.endswith(f".scope/job-{job}.1") and (memory, weight) == (str(64 * MB), "150")
        anyone.wait_gone(group)
    assert anyone.json("daemon status")["enforcement"] == "cgroup"


def test_processes_that_pass_the_limit_together_fail(anyone):
    line = f"{hog(40)} & (setsid sh -c '{hog(40)}' &); {hog(40)}"
    job = anyone.wait(anyone.submit("--memory 100M", line))
    assert job["state"] == "failed" and "more memory than the 100MiB" in job["reason"]
    assert 90 * MB < job["peak_memory_bytes"] <= 100 * MB


def test_the_peak_and_the_time_are_of_all_processes(anyone):
    filled = "head -c1; echo >>full; until [ $(wc -l <full) = 3 ]; do sleep 0.1; done"
    line = f"for _ in 1 2 3; do {hog(40, filled)} & done; wait"
    job = anyone.wait(anyone.submit("--cpus 1", line))
    assert 120 * MB <= job["peak_memory_bytes"] < 135 * MB and job["max_rss_bytes"] < 50 * MB
    assert job["cpu_seconds"] > 0.1


@pytest.mark.parametrize("limit", ["50M", "400M"])
def test_a_large_file_is_not_memory(service, limit):
    line = "head -c 150M /dev/zero >large; sync; dd of=large oflag=nocache conv=notrunc count=0; "
    job = service.wait(service.submit(f"--memory {limit}", line + "cat large >/dev/null"))
    assert job["state"] == "succeeded" and job["peak_memory_bytes"] < 20 * MB
    service.run("rm large")


def test_a_double_forked_child_ends_even_if_its_worker_is_killed(anyone):
    job, orphan = anyone.hold("--cpus 1")
    group = anyone.group_of(orphan)
    worker, = [each["pid"] for each in anyone.json("pool show default")["worker_list"]
               if each["job"] == job]
    assert worker > 1
    anyone.run(f"kill -9 {worker}")
    assert anyone.wait(job)["state"] == "lost"
    anyone.wait_gone(f"/proc/{orphan}")
    anyone.wait_gone(group)


def test_another_users_job_cannot_leave_its_group_or_raise_its_limit(machine):
    line = ("cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); "
            "! echo max >memory.max && ! echo 0 >../workers/cgroup.procs && cat memory.max")
    said = Account(machine, "bo").run(f"poolctl --system run --memory 50M -c '{line}' 2>/dev/null")
    assert int(said) == 50 * MB


@pytest.mark.parametrize("upset", ["restart poold", "kill -s KILL --kill-whom main poold"])
def test_jobs_outlive_a_restart_and_a_crash(service, upset):
    job, orphan = service.hold("--gpus 1 --memory 100M")
    group, before = service.group_of(orphan), service.json("daemon status")["pid"]
    service.run(f"{service.systemctl} {upset}")
    wait_for(lambda: service.json("daemon status")["pid"] != before, "a new daemon", PATIENCE)
    assert service.run(f"{service.systemctl} is-active poold") == "active\n"
    assert service.group_of(orphan) == group
    other = service.wait(service.submit("--gpus 1", "cat /proc/self/cgroup"))
    assert other["gpu_ids"] == ["b"] and other["reason"] is None
    service.release(job)
    record = service.wait(job)
    assert record["state"] == "succeeded" and record["peak_memory_bytes"] > 0


def test_what_is_kept_leaves_the_jobs_group(service):
    record = service.wait(service.submit("--memory 50M --leftovers keep", "sleep 1000 & echo $!"))
    kept = int(service.run(f"poolctl logs {record['id']}"))
    group = service.group_of(kept)
    service.run(f"kill {kept}")
    assert "were kept" in record["reason"] and os.path.basename(group) == "workers"
    service.wait_gone(f"{os.path.dirname(group)}/job-{record['id']}.1")


def test_a_stop_ends_the_jobs_and_leaves_no_scope(service):
    job, orphan = service.hold("--memory 100M")
    scope = os.path.dirname(service.group_of(orphan))
    order = service.run(f"{service.systemctl} show -P Before {os.path.basename(scope)}")
    assert "poold.service" in order.split()
    service.run(f"{service.systemctl} stop poold.socket poold")
    service.wait_gone(f"/proc/{orphan}")
    service.wait_gone(scope)
    service.run(f"{service.systemctl} start poold")
    assert service.json(f"show {job}")["state"] == "interrupted"
    assert service.wait(service.submit("--memory 100M", "true"))["reason"] is None


def test_auto_puts_a_job_back(machine):
    root = Account(machine, "root")
    older = root.submit("--memory auto", f"until [ -e grow ]; do sleep 0.5; done; {hog(400, HELD)}")
    filled = "[ $POOLD_ATTEMPT = 2 ] || { head -c1; touch grow; sleep 1000; }"
    younger = root.submit("--memory auto", hog(350, filled))
    wait_for(lambda: root.json(f"show {younger}")["state"] == "queued", "the put back", PATIENCE)
    root.release(older)
    assert [root.wait(job)["state"] for job in (older, younger)] == ["succeeded"] * 2


def test_the_defaults_are_a_containers_limits(machine):
    said = Account(machine, "root").run("""export POOLD_STATE_DIR=/root/boxed; touch empty.yaml
        systemd-run -q --scope -p MemoryMax=300M -p CPUQuota=150% sh -c '
        poolctl daemon start --config /root/empty.yaml; poolctl resources --json
        poolctl daemon stop'""")
    assert [each["total"] for each in json.loads(said)] == [1.5, 300 * MB, 0]


def test_a_worker_that_gets_no_group_samples_instead(machine):
    bo = Account(machine, "bo")
    bo.run("""poolctl daemon stop; poolctl daemon start
        systemctl --user stop dbus.socket dbus.service""")
    job = bo.wait(bo.submit("--memory 30M", hog(60)))
    assert job["state"] == "failed" and "more memory" in job["reason"]
    assert "could get no cgroup" in job["reason"]
    assert bo.json("daemon status")["enforcement"] == "sampling"
