"""A JSON-RPC client that shares no code with poolctl."""

import base64
import json
import socket
from pathlib import Path
from typing import Any, Callable, Iterable

from .waiting import DEADLINE

Json = Any


def wire(data: bytes) -> Json:
    """Any bytes, where the protocol takes a string."""
    return {"base64": base64.b64encode(data).decode()}


class RpcError(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error)
        self.code: int = error["code"]
        self.message: str = error["message"]
        self.data: Json = error["data"]
        self.reason: str = error["data"]["reason"]


def despite_failing(read: Callable[[], Json]) -> Json:
    """A read that is under way as the state `failing` begins is refused; the next one works."""
    try:
        return read()
    except RpcError as error:
        if error.reason != "unavailable":
            raise
    return read()


class Client:
    """call() is send() and then result(). To pipeline, send several and ask in any order."""

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(DEADLINE)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.notifications: list[Json] = []
        self._lines = self.socket.makefile("rb")
        self._replies: dict[Json, Json] = {}
        self._last_id = 0

    def close(self) -> None:
        self._lines.close()
        self.socket.close()

    def send(self, method: str, /, **params: Json) -> int:
        """Returns the request's id."""
        return self.send_together(method, [params])[0]

    def send_together(self, method: str, calls: Iterable[Json]) -> list[int]:
        """In one write. Returns the requests' ids."""
        requests = [{"jsonrpc": "2.0", "id": number, "method": method, "params": params}
                    for number, params in enumerate(calls, self._last_id + 1)]
        self._last_id += len(requests)
        self.socket.sendall("".join(json.dumps(each) + "\n" for each in requests).encode())
        return [each["id"] for each in requests]

    def read(self) -> Json:
        """The next message as it came, or None at the end of the stream."""
        line = self._lines.readline()
        return json.loads(line) if line else None

    def reply(self, request: Json) -> Json:
        while request not in self._replies:
            message = self.read()
            if message is None:
                raise ConnectionError(f"the daemon hung up before it answered request {request}")
            if "id" in message:
                self._replies[message["id"]] = message
            else:
                self.notifications.append(message)
        return self._replies.pop(request)

    def result(self, request: Json) -> Json:
        reply = self.reply(request)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def call(self, method: str, /, **params: Json) -> Json:
        return self.result(self.send(method, **params))

    def error(self, method: str, /, **params: Json) -> RpcError:
        """Makes a call that has to fail."""
        reply = self.reply(self.send(method, **params))
        assert "error" in reply, f"{method} succeeded: {reply}"
        return RpcError(reply["error"])

    def pipeline(self, method: str, calls: Iterable[Json]) -> list[Json]:
        return [self.result(request) for request in self.send_together(method, calls)]

    def answered(self, request: int) -> bool:
        """Whether the reply has come, once a later request has been answered."""
        self.call("daemon.info")
        return request in self._replies
