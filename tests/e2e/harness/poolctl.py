"""Runs the real poolctl."""

import json
import subprocess
from pathlib import Path
from typing import Any, Mapping, Optional, Union

from .rpc import Json
from .waiting import DEADLINE

Word = Union[str, bytes, int, Path]
Changes = Optional[Mapping[str, Optional[str]]]


def changed(env: Mapping[str, str], changes: Changes) -> dict[str, str]:
    """A value of None removes the variable."""
    merged: dict[str, Optional[str]] = dict(env)
    merged.update(changes or {})
    return {name: value for name, value in merged.items() if value is not None}


class Poolctl:
    """Options go to subprocess, except that `env` is laid over the sandbox's environment."""

    def __init__(self, program: Path, env: Mapping[str, str], cwd: Path) -> None:
        self.program = program
        self._env = env
        self._cwd = cwd

    def __call__(self, *words: Word, code: Optional[int] = 0,
                 **options: Any) -> "subprocess.CompletedProcess[Any]":
        """Runs to the end, and checks the exit code unless `code` is None. text=False for bytes."""
        settings = self._settings(options)
        if "input" in settings:
            del settings["stdin"]
        done = subprocess.run(self._argv(words), timeout=DEADLINE, **settings)
        assert code in (None, done.returncode), f"expected exit code {code}: {done}"
        return done

    def json(self, *words: Word, **options: Any) -> Json:
        return json.loads(self(*words, "--json", **options).stdout)

    def submit(self, *words: Word, **options: Any) -> int:
        return int(self("submit", *words, **options).stdout)

    def commands(self) -> list[str]:
        """Their names, as the help lists them."""
        listing = self("help", "--all").stdout.split("Common options:")[0]
        return [line.strip().split("  ")[0] for line in listing.splitlines() if line[:1] == " "]

    def spawn(self, *words: Word, **options: Any) -> "subprocess.Popen[Any]":
        return subprocess.Popen(self._argv(words), **self._settings(options))

    def _argv(self, words: tuple[Word, ...]) -> list[Union[str, bytes]]:
        return [w if isinstance(w, bytes) else str(w) for w in (self.program, *words)]

    def _settings(self, options: dict[str, Any]) -> dict[str, Any]:
        return {
            "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
            "text": True, "cwd": self._cwd,
            **options, "env": changed(self._env, options.get("env")),
        }
