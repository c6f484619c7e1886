"""@reboot and notices, across a real reboot and a power cut."""

import json
import os
from pathlib import Path

from harness import alive, wait_for
from harness.vm import PROGRAMS, virtual_machine

PATIENCE = 180
CRONTAB = """MAILTO=
@reboot ana cat /proc/sys/kernel/random/boot_id >>/home/ana/boots; setsid sleep 10000 &
"""
BUSY = "poolctl submit --notify 'echo $POOLD_STATE >>/root/told; sync' sleep 10000"


def test_reboot_runs_once_for_each_boot_and_cut_jobs_are_told_of():
    with virtual_machine(Path(os.environ["POOLD_BUILD"])) as machine:
        def run(line):
            return machine.control("run", f"set -e; PATH=/opt:$PATH; cd /root; {line}")

        def wait_runs(count):
            def settled():
                [schedule] = json.loads(run("poolctl schedules --json"))
                return not schedule["job"] and schedule["runs"]

            assert wait_for(settled, "the run", PATIENCE) == count

        def boot():
            machine.control("up")
            run("systemctl is-system-running --wait >/dev/null || true; systemctl is-active poold")
            return run("cat /proc/sys/kernel/random/boot_id")

        (machine.share / "tab").write_text(CRONTAB)
        machine.control("up")
        run(f"""install -D -t /opt {' '.join(f'/share/{name}' for name in PROGRAMS)}
            install -Dm644 -t /etc/systemd/system /share/system/*
            mkdir /etc/poold; echo 'daemon: {{stop_grace: 1s}}' >/etc/poold/poold.yaml
            systemctl enable -q --now poold; poolctl schedule import --with-users /share/tab 2>&1
            systemctl restart poold; {BUSY}""")
        qemu = int((machine.folder / "pid").read_text())
        run("systemd-run -q --on-active=1 systemctl reboot")
        wait_for(lambda: not alive(qemu), "the machine to go down", PATIENCE)

        first = boot()
        wait_runs(1)
        run("systemctl restart poold; systemctl stop poold poold.socket; systemctl start poold")
        wait_runs(1)
        run(f"pgrep -u ana -x sleep; {BUSY}; sync")
        machine.control("cut")

        second = boot()
        wait_runs(2)
        assert first != second and run("cat /home/ana/boots") == first + second
        wait_for(lambda: "lost" in run("cat told"), "the notice", PATIENCE)
        assert run("cat told") == "interrupted\nlost\n"
