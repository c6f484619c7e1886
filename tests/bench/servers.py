"""Starts and stops the servers, outside the measured time."""

import contextlib
import json
import socket
import subprocess
import time
from typing import Any, Iterator, Sequence

from .rounds import Trial


def run(trial: Trial, *argv: str) -> str:
    return subprocess.run(argv, env=trial.env, cwd=trial.folder, check=True, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout


def request(number: int, method: str, **params: Any) -> bytes:
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def call(link: socket.socket, method: str, **params: Any) -> Any:
    link.sendall(request(0, method, **params))
    with link.makefile("rb") as lines:
        reply = json.loads(lines.readline())
    if "error" in reply:
        raise RuntimeError(f"{method}: {reply['error']['message']}")
    return reply["result"]


@contextlib.contextmanager
def poold(trial: Trial, sync: str, slow_disk: bool = False,
          prefix: Sequence[str] = ()) -> Iterator[socket.socket]:
    """A new daemon, and a connection to it. `prefix` is a command to run it under."""
    config, log = trial.folder / "poold.yaml", trial.folder / "poold.log"
    config.write_text(f"daemon: {{sync: {sync}}}\n"
                      f"pools: {{default: {{max_size: {trial.options.workers}}}}}\n")
    address = trial.env["POOLD_SOCKET"]
    argv = [str(trial.options.build / "poold"), "--config", str(config), "--socket", address,
            "--state-dir", str(trial.folder / "state")]
    slow = {"LD_PRELOAD": str(trial.options.build / "slow_flush.so"),
            "FLUSH_COUNT": str(trial.folder / "flushes")} if slow_disk else {}
    with (log.open("wb") as stderr, socket.socket(socket.AF_UNIX) as link,
          subprocess.Popen([*prefix, *argv], env={**trial.env, **slow}, stderr=stderr) as daemon):
        try:
            while link.connect_ex(address) != 0:
                if daemon.poll() is not None:
                    raise RuntimeError(f"poold did not start: {log.read_text()}")
                time.sleep(0.005)
            call(link, "daemon.info")
            yield link
        finally:
            daemon.terminate()


def flushes(trial: Trial) -> int:
    """Those of a daemon on a slow disk, so far."""
    return (trial.folder / "flushes").stat().st_size


@contextlib.contextmanager
def task_spooler(trial: Trial) -> Iterator[None]:
    run(trial, "tsp", "-S", str(trial.options.workers))
    try:
        yield
    finally:
        run(trial, "tsp", "-K")
