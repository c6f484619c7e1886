"""A virtual machine with a real kernel and systemd, and poold's programs and units in /share."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

SCRIPT = Path(__file__).resolve().parents[2] / "testbed/linux-vm"
UNITS = Path(__file__).resolve().parents[3] / "systemd"
PROGRAMS = ("poold", "poold-worker", "poolctl")


class VirtualMachine:
    def __init__(self, folder: Path, build: Path) -> None:
        self.folder, self.share = folder, folder / "share"
        self.share.mkdir()
        for program in PROGRAMS:
            shutil.copy(build / program, self.share)
        for unit in UNITS.glob("*/*"):
            (self.share / unit.parent.name).mkdir(exist_ok=True)
            (self.share / unit.parent.name / unit.name).write_text(
                unit.read_text().replace("/usr/bin/pool", "/opt/pool"))

    def control(self, verb: str, *more: str) -> str:
        return subprocess.check_output([SCRIPT, verb, self.folder, *more], text=True)


@contextlib.contextmanager
def virtual_machine(build: Path) -> Iterator[VirtualMachine]:
    """It is yet to be booted."""
    with tempfile.TemporaryDirectory(prefix="poold-vm-") as folder:
        machine = VirtualMachine(Path(folder), build)
        try:
            yield machine
        finally:
            machine.control("down")
