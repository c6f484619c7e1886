"""map against the real GNU parallel. docs/map.md lists the differences that these cases avoid."""

import random
import shlex
import subprocess

import pytest

from harness import DEADLINE

PIECES = ["a", "b.c", "/", ".", "x/y", " ", "'", '"', "$(touch hit)", "`touch hit`", ";", "\\", "*",
          "-n", "{}", "{1}", "{#}", "{%}", "é", "~", "#", "&", "|", ">", "$HOME", "\udcff", "\x1b"]
ENDINGS = ["", ".", "/", "//", "/."]
SHOW = '#!/bin/sh\nprintf "%s\\0" "$#" "$@"\n'


def cell(chance, separator, header):
    text = "".join(chance.choices(PIECES, k=chance.randint(1, 4)))
    text = text if text.strip() else f"{text}z"
    if separator != "csv":
        return text.strip() if header and not separator else text
    text = text.replace("\udcff", "z")
    return '"' + (text + chance.choice(["", ",", ";"])).replace('"', '""') + '"'


def make_source(chance, folder, number, separator, header):
    """Returns its words, and the names of its columns."""
    names = [f"c{number}{column}" for column in range(chance.randint(1, 3) if separator else 1)]
    joiner = "," if separator == "csv" else separator or ""
    rows = [joiner.join(cell(chance, separator, header) for _ in names)
            for _ in range(chance.randint(1, 4))]
    rows = [joiner.join(names)] * header + rows
    plus = "+" * (number > 0 and chance.random() < 0.3)
    if chance.random() < 0.5:
        return [f":::{plus}", *rows], names
    (folder / f"source{number}").write_text("\n".join(rows) + "\n", errors="surrogateescape")
    return [f"::::{plus}", f"source{number}"], names


def make_case(chance, folder):
    separator = chance.choice([None, None, ",", "\t", "=:", "csv"])
    header = separator != "csv" and chance.random() < 0.3
    made = [make_source(chance, folder, number, separator, header)
            for number in range(1 if separator == "csv" else chance.randint(1, 3))]
    names = [name for _, own in made for name in own]
    count = chance.choice([0, 0, 2, 3]) if len(names) == 1 else 0
    columns = ["", *map(str, range(1, (count or len(names)) + 1)), *names * (header and not count)]
    options = ["--csv"] if separator == "csv" else ["--colsep", separator] if separator else []

    def word():
        placeholder = "{#}" if chance.random() < 0.1 else (
            f"{{{chance.choice(columns)}{chance.choice(ENDINGS)}}}")
        return chance.choice(["", "", "x", "-o/"]) + placeholder + chance.choice(["", "", ".y"])

    words = [word() if chance.random() < 0.8 else "plain" for _ in range(chance.randint(0, 4))]
    return (options + ["-N", str(count)] * bool(count), header, words,
            [each for own, _ in made for each in own])


@pytest.mark.parametrize("seed", range(60))
def test_the_same_arguments_in_the_same_order(daemon, poolctl, folder, seed):
    daemon.start()
    (folder / "show").write_text(SHOW)
    (folder / "show").chmod(0o755)
    options, header, words, sources = make_case(random.Random(seed), folder)
    command = ["parallel", "-k", *options, *["--header", ":"] * header, "./show", *words, *sources]
    theirs = subprocess.run(command, cwd=folder, env={**daemon.env, "PARALLEL_HOME": str(folder)},
                            stdin=subprocess.DEVNULL, capture_output=True, timeout=DEADLINE,
                            check=True).stdout
    line = " ".join(["./show", *words]) + ("" if "{" in "".join(words) else ' "$@"')
    for form in (["./show", *words], ["-c", line]):
        ours = poolctl("map", "--output", *options, *["--header"] * header, *form, *sources,
                       text=False).stdout
        assert ours.split(b"\0") == theirs.split(b"\0"), ascii(shlex.join(command))
    assert theirs and not (folder / "hit").exists()
