"""The .deb, `make install` and `make dist`. `make test-package` builds the .deb and runs these."""

import os
import re
import shutil
import subprocess

import pytest

from harness import ROOT, Poolctl, Sandbox
from harness.box import booted


@pytest.fixture
def sandbox():
    made = Sandbox()
    yield made
    made.close()


@pytest.fixture
def deb(sandbox):
    [built] = sandbox.build.glob("deb/poold_*.deb")
    return shutil.copy(built, sandbox.folder)


def run(*words, **options):
    done = subprocess.run(words, text=True, capture_output=True, **options)
    assert done.returncode == 0, done
    return done


def test_lintian_finds_no_error(deb):
    run("lintian", "--fail-on", "error", deb)


def test_the_package_has_the_programs_version_and_readable_manuals(deb, sandbox):
    root = sandbox.folder / "root"
    run("dpkg-deb", "--extract", deb, root)
    version = run("dpkg-deb", "--field", deb, "Version").stdout
    assert run(root / "usr/bin/poold", "--version").stdout == f"poold {version}"
    for page, source in [("poold", "service"), ("poolctl", "commands"),
                         ("poold.yaml", "configuration")]:
        shown = run("man", "--warnings", "-M", root / "usr/share/man", page,
                    env={**sandbox.env, "MANWIDTH": "100"})
        assert shown.stderr == ""
        assert not re.search(r"```|\]\(|\|---", shown.stdout)
        prose = re.sub(r"```.*?```", "", (ROOT / f"docs/{source}.md").read_text(), flags=re.S)
        text = "".join(shown.stdout.split()).lower()
        for span in re.findall(r"`([^`]+)`", prose):
            assert "".join(span.replace(r"\|", "|").split()).lower() in text


def test_install_upgrade_and_purge(deb, sandbox):
    with booted(sandbox) as box:
        box("dpkg", "--no-triggers", "--install", deb)
        assert box.systemctl("is-enabled", "poold.socket", code=1) == "disabled\n"
        assert box.show("ActiveState") == "inactive"
        box.systemctl("enable", "--now", "poold.socket")
        assert box("systemd-analyze", "verify", "--man=no", "poold.service") == ""
        job, gate = box.running_job()
        user = box.as_user()
        user.systemctl("enable", "--now", "poold.socket")
        users_job, users_gate = user.running_job()

        before, socket = box.show("MainPID"), box("stat", box.socket, "-c%i")
        box("dpkg", "--no-triggers", "--install", deb)
        assert box.show("MainPID") not in (before, "0")
        assert box("stat", box.socket, "-c%i") == socket
        box.finish(job, gate)
        # This daemon's program was replaced under it. It can start workers, and restart.
        user("poolctl", "pool", "set", "default", "--core-size", "2", "--max-size", "2")
        assert user("poolctl", "run", "echo", "hello") == "hello\n"
        user("poolctl", "daemon", "restart")
        assert "deleted" not in user("readlink", f"/proc/{user.show('MainPID')}/exe")
        user.finish(users_job, users_gate)

        box("dpkg", "--no-triggers", "--purge", "poold")
        assert box.show("MainPID") == "0"
        assert box("sh", "-c", "ls -d /var/lib/poold /run/poold/* /usr/*/poold 2>&-", code=2) == ""


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_a_clone_installs_runs_without_its_checkout_and_uninstalls(sandbox):
    folder = sandbox.folder
    clone, prefix = folder / "clone", folder / "other prefix"
    run("git", "-c", "safe.directory=*", "clone", "-q", ROOT, clone)
    run("make", f"-j{os.cpu_count()}", "CFLAGS=-O0", f"PREFIX={prefix}", "install", "dist",
        cwd=clone, env=sandbox.env)
    built = {path.name for path in (clone / "build").iterdir()
             if path.is_file() and os.access(path, os.X_OK)}
    assert {path.name for path in (prefix / "libexec/poold").iterdir()} == built
    [archive] = clone.glob("build/poold-*.tar.gz")
    run("tar", "-xf", archive, cwd=folder)
    shutil.rmtree(clone)

    poolctl = Poolctl(prefix / "bin/poolctl", sandbox.env, folder)
    poolctl("daemon", "start")
    assert poolctl("run", "echo", "hello").stdout == "hello\n"
    poolctl("daemon", "stop")
    assert f'ExecStart="{prefix}/bin/poold"' in (
        prefix / "lib/systemd/system/poold.service").read_text()

    run("make", f"PREFIX={prefix}", "uninstall", cwd=folder / archive.name.removesuffix(".tar.gz"),
        env=sandbox.env)
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []
