"""What the end-to-end tests are written with. conftest.py has the fixtures and an example."""

from .daemon import Daemon
from .gate import Gate
from .poolctl import Poolctl
from .processes import alive
from .rpc import Client, Json, RpcError
from .sandbox import ROOT, Sandbox
from .stamps import ms
from .waiting import DEADLINE, wait_for

__all__ = [
    "DEADLINE", "ROOT", "Client", "Daemon", "Gate", "Json", "Poolctl", "RpcError", "Sandbox",
    "alive", "ms", "wait_for",
]
