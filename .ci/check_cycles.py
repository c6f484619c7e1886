"""Fails on a cycle among the files and sub-folders of a folder.

Usage: check_cycles.py OBJECT_FOLDER SOURCE_FOLDER...
To build the objects of one folder and check it alone: make lint-cycles FOLDER=daemon/engine

Within a folder, x.c and x.h are one node, and so is each sub-folder with all that it holds. A node
uses another if it includes one of its headers, or if its object needs a symbol that the other
defines. So a function pointer in a table counts, and so does a function that is declared in a
shared header. Each sub-folder is checked in the same way.
"""

import re
import subprocess
import sys
from collections import defaultdict, deque
from os.path import commonpath
from pathlib import Path
from typing import Iterator, NamedTuple

INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)

# For each node, the nodes that it uses, each with one symbol or #include that shows it.
Graph = dict[str, dict[str, str]]


class Use(NamedTuple):
    user: Path
    used: Path
    evidence: str


def symbols(object_file: Path, which: str) -> list[str]:
    listing = subprocess.run(["nm", "--portability", "--extern-only", which, object_file],
                             check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split()[0] for line in listing.splitlines()]


def symbol_uses(folder: Path, objects: Path) -> Iterator[Use]:
    object_of = {path: objects / path.with_suffix(".o") for path in sorted(folder.rglob("*.c"))}
    definers: dict[str, list[Path]] = defaultdict(list)
    for source, object_file in object_of.items():
        for symbol in symbols(object_file, "--defined-only"):
            definers[symbol].append(source)
    for source, object_file in object_of.items():
        for symbol in symbols(object_file, "--undefined-only"):
            if symbol in definers:
                # Two programs may each define the name. The nearer file is in the same program.
                nearest = max(definers[symbol], key=lambda path: len(commonpath([source, path])))
                yield Use(source, nearest, f"{source.name} uses {symbol}")


def include_uses(folder: Path) -> Iterator[Use]:
    for source in sorted(folder.rglob("*.[ch]")):
        for name in INCLUDE.findall(source.read_text()):
            header = source.parent / name if (source.parent / name).exists() else Path(name)
            if header.is_relative_to(folder):
                yield Use(source, header, f"{source.name} includes {name}")


def node(path: Path, folder: Path) -> str:
    """The file or sub-folder of `folder` that `path` belongs to."""
    child = folder / path.relative_to(folder).parts[0]
    return str(child.with_suffix("")) if child == path else f"{child}/"


def graph_of(uses: list[Use]) -> Graph:
    """Each use becomes an edge in the innermost folder that holds both of its files."""
    graph: Graph = defaultdict(dict)
    for use in uses:
        folder = Path(commonpath([use.user.parent, use.used.parent]))
        user, used = node(use.user, folder), node(use.used, folder)
        if user != used:
            graph[user].setdefault(used, use.evidence)
    return graph


def shortest_cycle(graph: Graph, start: str) -> list[str]:
    """The nodes of a cycle through `start`, or none."""
    paths = deque([[start]])
    seen = {start}
    while paths:
        path = paths.popleft()
        for used in graph.get(path[-1], {}):
            if used == start:
                return path
            if used not in seen:
                seen.add(used)
                paths.append([*path, used])
    return []


def cycles(graph: Graph) -> Iterator[list[str]]:
    """Enough cycles to show every node that is in one, shortest first."""
    shown: set[str] = set()
    for cycle in sorted((shortest_cycle(graph, start) for start in sorted(graph)), key=len):
        if not shown.issuperset(cycle):
            shown.update(cycle)
            yield cycle


def describe(graph: Graph, cycle: list[str]) -> str:
    edges = zip(cycle, [*cycle[1:], cycle[0]])
    lines = [f"  {user} -> {used}: {graph[user][used]}" for user, used in edges]
    return "\n".join([f"a cycle in {Path(cycle[0]).parent}/:", *lines])


def main(arguments: list[str]) -> int:
    if len(arguments) < 2 or not all(Path(name).is_dir() for name in arguments):
        print(__doc__, file=sys.stderr)
        return 2
    objects, *folders = map(Path, arguments)
    graph = graph_of([use for folder in folders
                      for use in (*symbol_uses(folder, objects), *include_uses(folder))])
    found = list(cycles(graph))
    for cycle in found:
        print(describe(graph, cycle), file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
