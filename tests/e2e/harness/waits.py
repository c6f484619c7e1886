"""A `poolctl wait` that runs beside the test."""

import subprocess
import tempfile
from pathlib import Path

from .daemon import Daemon
from .poolctl import Word
from .waiting import wait_for


def start_wait(daemon: Daemon, *words: Word) -> "subprocess.Popen[str]":
    """Returns once it has selected its jobs, which only its system calls show."""
    with tempfile.NamedTemporaryFile(dir=daemon.folder, delete=False) as made:
        trace = Path(made.name)
    client = subprocess.Popen(
        ["strace", "-o", trace, "-s", "200", "-e", "trace=sendto", daemon.ctl.program, "wait",
         *map(str, words)],
        env={**daemon.env, "ASAN_OPTIONS": daemon.env["ASAN_OPTIONS"] + ":detect_leaks=0"},
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: "job.await" in trace.read_text() or client.poll() is not None)
    return client
