"""What the end-to-end tests are written with. conftest.py has the fixtures and an example."""

from .daemon import Daemon
from .gate import Gate
from .poolctl import Poolctl
from .processes import alive
from .rpc import Client, Json, RpcError, wire
from .sandbox import NOBODY, ROOT, Sandbox
from .stamps import SELDOM, ms
from .waiting import DEADLINE, first_line, given_time, wait_for

__all__ = [
    "DEADLINE", "NOBODY", "ROOT", "SELDOM", "Client", "Daemon", "Gate", "Json", "Poolctl",
    "RpcError", "Sandbox", "alive", "first_line", "given_time", "ms", "wait_for", "wire",
]
