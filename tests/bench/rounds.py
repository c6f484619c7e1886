"""Measures contenders fairly: each round runs them all, in a new order, each in a new folder."""

import os
import random
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping, Optional


@dataclass(frozen=True)
class Options:
    build: Path
    folder: Path
    rounds: int
    workers: int
    jobs: Optional[int]


@dataclass(frozen=True)
class Trial:
    """One run of one contender."""

    options: Options
    folder: Path

    @property
    def env(self) -> dict[str, str]:
        """The same for all: a locale alone slows a program's start by a third."""
        return {
            "PATH": "/usr/bin:/bin",
            "TMPDIR": str(self.folder),
            "POOLD_SOCKET": str(self.folder / "poold.sock"),
            "TS_SOCKET": str(self.folder / "tsp.sock"),
        }


# Returns its measurement, having checked that the work was done.
Contender = Callable[[Trial], float]


def measure(options: Options, contenders: Mapping[str, Contender]) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    shuffler = random.Random(1)
    for _ in range(options.rounds):
        for name in shuffler.sample(list(contenders), len(contenders)):
            with tempfile.TemporaryDirectory(prefix="poold-bench-", dir=options.folder) as folder:
                os.sync()  # or this one's flushes pay for what the last one wrote
                samples[name].append(contenders[name](Trial(options, Path(folder))))
    return samples


def print_ratios(title: str, unit: str, samples: Mapping[str, list[float]]) -> None:
    """The first contender is the yardstick. A ratio is the median of those within each round."""
    medians = {name: statistics.median(values) for name, values in samples.items()}
    yardstick = next(iter(medians))
    print(f"\n{title}\n  {'':24}{unit:>10}{'range':>16}  x {yardstick}")
    for name, values in samples.items():
        spread = f"{min(values):,.0f}-{max(values):,.0f}"
        ratio = statistics.median(own / other for own, other in zip(values, samples[yardstick]))
        print(f"  {name:24}{medians[name]:10,.0f}{spread:>16}  {ratio:.2f}", flush=True)
