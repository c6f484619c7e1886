"""Runs poold beside its peers and prints ratios. Run it on a quiet machine."""

import argparse
import os
import subprocess
from pathlib import Path
from typing import Callable

from . import (footprint, graphs, lateness, mapping, output, resources, scale, sharing, stalls,
               throughput)
from .rounds import Options

SUITES: dict[str, Callable[[Options], None]] = {
    "pipelined": throughput.pipelined,
    "map": throughput.map_wait,
    "submit": throughput.submit,
    "run": throughput.run,
    "others": throughput.others,
    "crowd": throughput.crowd,
    "idle": footprint.idle,
    "capture": footprint.capture,
    "output": output.output,
    "pipe": mapping.pipe,
    "product": mapping.product,
    "resume": mapping.resume,
    "lateness": lateness.lateness,
    "queue": scale.queue,
    "graphs": graphs.graphs,
    "stalls": stalls.stalls,
    "mixed": resources.mixed,
    "shapes": resources.shapes,
    "learned": resources.learned,
    "shares": sharing.shares,
    "turns": sharing.turns,
    "backup": sharing.backup,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE",
                        help=f"{', '.join(SUITES)}; by default all")
    parser.add_argument("--build", type=Path, default=Path("build"), help="where poold is")
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"),
                        help="a short path on a real disk (default: %(default)s)")
    parser.add_argument("--rounds", type=positive, default=15, help="default: %(default)s")
    parser.add_argument("--workers", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--jobs", type=positive, help="jobs in a run; each suite has a default")
    args = parser.parse_args()

    for name in args.suites:
        if name not in SUITES:
            parser.error(f"no suite is named {name}; there are {', '.join(SUITES)}")
    if not args.folder.is_dir():
        parser.error(f"{args.folder} is not a folder")
    kind = subprocess.check_output(["stat", "-f", "-c", "%T", args.folder], text=True).strip()
    if kind in ("tmpfs", "ramfs"):
        parser.error(f"{args.folder} is in memory, where a flush is free: name another --folder")

    print(f"{os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}, state in {args.folder} ({kind}), "
          f"{args.workers} workers, medians of {args.rounds} shuffled rounds")
    options = Options(args.build.resolve(), args.folder.resolve(), args.rounds, args.workers,
                      args.jobs)
    for name in args.suites or SUITES:
        SUITES[name](options)


main()
