"""The Slurm spool on NFS, where the daemon and the node each have a mount with its own caches.

Slurm's commands are stand-ins, since only the spool is on trial.
"""

import json
import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from harness.vm import virtual_machine

FILES = {
    "sbatch": """#!/bin/sh
for word; do case $word in --comment=*) comment=${word#*=} ;; esac; done
while [ "${1#--}" != "$1" ]; do shift; done
echo "$comment" >/run/jobs/$$
SLURM_JOB_ID=$$ SLURMD_NODENAME=node setsid nsenter -t 1 -m \\
    sh -c 'sh "$@"; rm /run/jobs/$SLURM_JOB_ID' - "$@" >/dev/null 2>&1 3<&- &
echo $$
""",
    "squeue": """#!/bin/sh
for id in $(ls /run/jobs); do
    echo "${SQUEUE_FORMAT%%|*}|$id|0|RUNNING|node|UNLIMITED|None|$(cat /run/jobs/$id)"
done
""",
    "scancel": "#!/bin/sh\n",
    "poold.yaml": """pools:
  default: {backend: slurm, max_size: 2, keep_alive: 5s, slurm: {spool: /spool, reuse: true}}
  single: {backend: slurm, max_size: 2, slurm: {spool: /spool}}
""",
}
SERVER = """set -e
mkdir -p /export /spool /run/jobs /var/lib/nfs/v4recovery /run/rpcbind
touch /etc/exports /var/lib/nfs/etab /var/lib/nfs/rmtab
cp /share/services /share/protocols /share/netconfig /etc
echo _rpc:x:102:65534::/:/bin/false >>/etc/passwd
ip link set lo up
rpcbind
mount -t nfsd nfsd /proc/fs/nfsd
exportfs -o rw,no_root_squash,no_subtree_check,fsid=0 127.0.0.1:/export
rpc.mountd
rpc.nfsd --grace-time 10 --lease-time 10 4
"""
# The node's and the daemon's. Under one minor version they would be one client to the server, which
# recalls no delegation for a client's own writes.
MOUNTS = {
    "3": ["-o vers=3,nolock,nosharecache 127.0.0.1:/export"] * 2,
    "4": ["-o vers=4.1 127.0.0.1:/", "-o vers=4.2 127.0.0.1:/"],
}
CTL = "export POOLD_SOCKET=/run/poold.sock PATH=/share:$PATH; "


@pytest.mark.parametrize("version", MOUNTS)
def test_jobs_and_their_output_cross_nfs_whole_and_once(version):
    with virtual_machine(Path(os.environ["POOLD_BUILD"])) as machine:
        for name, text in FILES.items():
            (machine.share / name).write_text(text)
            (machine.share / name).chmod(0o755)
        for name in "services", "protocols", "netconfig":
            shutil.copy(f"/etc/{name}", machine.share)
        machine.control("up")
        nodes, mount = (f"mount -t nfs {each} /spool" for each in MOUNTS[version])
        machine.control("run", SERVER + nodes)
        start = (f"unshare -m sh -c 'umount /spool; {mount}; echo $$ >/run/daemon; exec poold "
                 "--socket /run/poold.sock --config /share/poold.yaml --state-dir /var/lib/poold' "
                 ">>/run/poold.log 2>&1 "
                 "& until poolctl pools >/dev/null 2>&1; do kill -0 $!; sleep 0.2; done; ")

        def run(line):
            return machine.control("run", f"{CTL}timeout 120 sh -ec {shlex.quote(line)}")

        run(start)
        assert len(set(run("stat -c %d /spool /proc/$(cat /run/daemon)/root/spool").split())) == 2
        for pool, count in ("default", 50), ("single", 4):
            said = run(f"seq {count} | poolctl map -p {pool} --output "
                       "-c 'echo $1; echo $1 >&2' 2>&1")
            assert sorted(map(int, said.split())) == sorted([*range(1, count + 1)] * 2)
            assert run(f"poolctl run -p {pool} seq 500000 | cksum") == run("seq 500000 | cksum")
            record = run(f"id=$(poolctl submit -p {pool} -c 'touch /run/up; sleep 600'); "
                         "until rm /run/up 2>/dev/null; do sleep 0.2; done; poolctl cancel $id; "
                         "poolctl wait $id || poolctl show --json $id")
            assert json.loads(record)["signal"] == signal.SIGTERM
        run("seq 60 | poolctl map -b killed -c 'echo $1 >>/run/ran'")
        for _ in range(3):
            run(f'sleep 1; kill -KILL "$(cat /run/daemon)"; sleep 0.5; {start}')
        run("poolctl wait --batch killed")
        assert sorted(map(int, run("cat /run/ran").split())) == [*range(1, 61)]
        assert {job["attempt"] for job in json.loads(run("poolctl ls --all --json"))} == {1}
        run("while ls /export /run/jobs | grep -q '^[p0-9]'; do sleep 1; done")
