"""One real poold, with a config, state, socket and log of its own."""

import base64
import contextlib
import resource
import signal
import subprocess
from pathlib import Path
from typing import Any, Iterator, Mapping, Optional, Union

import yaml

from .poolctl import Changes, Poolctl, Word, changed
from .rpc import Client, Json, RpcError, despite_failing
from .waiting import DEADLINE, wait_for

Config = Union[str, Mapping[str, Json]]


class Daemon:
    def __init__(self, build: Path, folder: Path, env: Mapping[str, str]) -> None:
        self.build = build
        self.folder = folder
        self.config = folder / "poold.yaml"
        self.state = folder / "state"
        self.socket = folder / "poold.sock"
        self.log = folder / "poold.log"
        self.env = {**env, "POOLD_SOCKET": str(self.socket), "POOLD_STATE_DIR": str(self.state)}
        self.ctl = Poolctl(build / "poolctl", self.env, folder)
        self.argv = [str(build / "poold"), "--config", str(self.config),
                     "--state-dir", str(self.state), "--socket", str(self.socket)]
        self.process: Optional[subprocess.Popen[bytes]] = None
        self._clients: list[Client] = []
        self._rpc: Optional[Client] = None
        self.configure({})

    def configure(self, config: Config) -> None:
        """Writes the file, from YAML text or a mapping."""
        self.config.write_text(config if isinstance(config, str) else yaml.safe_dump(config))

    def start(self, config: Optional[Config] = None, env: Changes = None,
              **options: Any) -> "Daemon":
        """Returns once it answers. Options go to subprocess."""
        self.launch(config, env, **options)
        self.reconnect()
        return self

    def launch(self, config: Optional[Config] = None, env: Changes = None, **options: Any) -> None:
        """For a daemon that may never answer."""
        assert not self.running
        if config is not None:
            self.configure(config)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.folder,
                env=changed(self.env, env), start_new_session=True, **options)

    def run_to_exit(self, *options: Word) -> "subprocess.CompletedProcess[str]":
        """For a poold that does not stay. An option that is given again replaces ours."""
        program, *words = self.argv
        return Poolctl(Path(program), self.env, self.folder)(*words, *options, code=None)

    def check(self, config: Config) -> "subprocess.CompletedProcess[str]":
        self.configure(config)
        return self.run_to_exit("--check")

    def reconnect(self) -> None:
        def answering() -> Optional[Client]:
            assert self.process is None or self.running, f"poold exited:\n{self.log_text()}"
            with contextlib.suppress(FileNotFoundError, ConnectionError):
                client = self.connect()
                despite_failing(lambda: client.call("daemon.info"))
                return client
            return None

        self._rpc = wait_for(answering, "poold to answer")

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    def send_signal(self, number: int) -> None:
        assert self.process
        self.process.send_signal(number)

    @contextlib.contextmanager
    def limited(self, kind: int, limit: int) -> Iterator[None]:
        before = resource.prlimit(self.pid, kind)
        resource.prlimit(self.pid, kind, (limit, before[1]))
        try:
            yield
        finally:
            resource.prlimit(self.pid, kind, before)

    def wait_exit(self) -> int:
        assert self.process
        status = self.process.wait(DEADLINE)
        self.process = self._rpc = None
        return status

    def stop(self, number: int = signal.SIGTERM) -> None:
        self.send_signal(number)
        status = self.wait_exit()
        assert status == 0, f"poold exited with {status}:\n{self.log_text()}"

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.wait_exit()

    def restart(self, config: Optional[Config] = None) -> None:
        self.stop()
        self.start(config)

    def reload(self, config: Config) -> Json:
        self.configure(config)
        return self.call("daemon.reload")

    def close(self) -> None:
        """Ends the jobs and the daemon, which must not have crashed unnoticed."""
        try:
            if self.running:
                with contextlib.suppress(OSError, RpcError):
                    self.connect().call("job.cancel", all=True)
            if self.process:
                self.stop()
        finally:
            for client in self._clients:
                client.close()

    def log_text(self) -> str:
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def connect(self) -> Client:
        self._clients.append(Client(self.socket))
        return self._clients[-1]

    @property
    def rpc(self) -> Client:
        """The connection that the methods below use."""
        self._rpc = self._rpc or self.connect()
        return self._rpc

    def call(self, method: str, /, **params: Json) -> Json:
        return self.rpc.call(method, **params)

    def submit(self, job: Union[str, list[Json]], **fields: Json) -> int:
        """A string is a shell line, a list is argv. Returns the id."""
        return int(self.call("job.submit", **self.params(job, **fields))["id"])

    def submit_many(self, jobs: list[Json], **defaults: Json) -> list[int]:
        """Sends the jobs, again and again, until all are taken. Returns their ids."""
        ids: list[int] = []
        while len(ids) < len(jobs):
            result = self.call("job.submit_many", jobs=jobs[len(ids):len(ids) + 1000],
                               defaults={"cwd": str(self.folder), **defaults})
            assert "refusal" not in result, result
            ids += result["ids"]
        return ids

    def count(self, **selector: Json) -> int:
        return int(self.call("job.select", **selector)["count"])

    def params(self, job: Union[str, list[Json]], **fields: Json) -> Json:
        """The parameters that submit() sends."""
        program = "command" if isinstance(job, str) else "argv"
        return {"cwd": str(self.folder), program: job, **fields}

    def run(self, job: Union[str, list[Json]], **fields: Json) -> Json:
        """Returns the final record."""
        return self.wait(self.submit(job, **fields))

    def job(self, job: int) -> Json:
        return self.call("job.get", id=job)

    def wait(self, job: int) -> Json:
        return self.call("job.wait", id=job)

    def wait_state(self, job: int, state: str) -> None:
        wait_for(lambda: bool(self.job(job)["state"] == state), f"job {job} to be {state}")

    def pool(self, name: str = "default") -> Json:
        return self.call("pool.get", pool=name)

    def wait_pool(self, name: str = "default", **members: Json) -> Json:
        """Returns the pool once it has these members."""
        seen: Json = {}

        def matches() -> bool:
            seen.update(self.pool(name))
            return all(seen[key] == value for key, value in members.items())

        try:
            wait_for(matches, f"pool {name} to have {members}")
        except AssertionError as error:
            raise AssertionError(f"{error}; it is {seen}") from None
        return seen

    def output(self, job: int, stream: str = "stdout") -> bytes:
        """All that is stored of the latest attempt."""
        data = b""
        offsets: dict[str, int] = {}
        while True:
            part = self.call("job.output", id=job, **offsets)
            text = part[stream]
            data += text.encode() if isinstance(text, str) else base64.b64decode(text["base64"])
            if not part["more"]:
                return data
            offsets = {key: part[key] for key in ("stdout_offset", "stderr_offset")}
