"""The check behind `make lint-cycles`, on small trees of C files."""

import subprocess
import sys
from pathlib import Path

from harness import ROOT


def check(root: Path, files: dict[str, str]) -> tuple[int, list[str]]:
    """Writes the files under src/, compiles them, and returns the exit code and the report."""
    for name, text in files.items():
        (root / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "src" / name).write_text(text + "\n")
    for source in (Path("src", name) for name in files if name.endswith(".c")):
        target = root / "obj" / source.with_suffix(".o")
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cc", "-iquote", ".", "-c", "-o", target, source], cwd=root, check=True)
    done = subprocess.run([sys.executable, ROOT / ".ci/check_cycles.py", "obj", "src"], cwd=root,
                          text=True, capture_output=True)
    return done.returncode, done.stderr.splitlines()


def calls(name: str, callee: str) -> str:
    return f"void {callee}(void); void {name}(void) {{ {callee}(); }}"


def test_a_one_way_order_passes(tmp_path):
    assert check(tmp_path, {
        "table.c": calls("table", "row"),
        "rows/row.c": '#include "src/base.h"\n' + calls("row", "base"),
        "base.h": "void base(void);",
        "base.c": '#include "src/base.h"\nvoid base(void) {}',
    }) == (0, [])


def test_a_row_that_uses_its_table_fails_with_no_include(tmp_path):
    assert check(tmp_path, {
        "table.c": "void row(void); void (*table[])(void) = {row}; void find(void) {}",
        "row.c": calls("row", "find"),
    }) == (1, ["a cycle in src/:",
               "  src/row -> src/table: row.c uses find",
               "  src/table -> src/row: table.c uses row"])


def test_a_header_and_its_source_are_one_node(tmp_path):
    assert check(tmp_path, {
        "in/a.c": calls("a", "b"),
        "in/a.h": "",
        "in/b.c": calls("b", "c"),
        "in/c.c": "void c(void) {}",
        "in/c.h": '#include "src/in/a.h"',
    }) == (1, ["a cycle in src/in/:",
               "  src/in/a -> src/in/b: a.c uses b",
               "  src/in/b -> src/in/c: b.c uses c",
               "  src/in/c -> src/in/a: c.h includes src/in/a.h"])


def test_two_folders_that_use_each_other_fail_though_their_files_form_no_cycle(tmp_path):
    assert check(tmp_path, {
        "x/a.c": calls("a", "b"),
        "y/b.c": calls("b", "c"),
        "x/c.c": "void c(void) {}",
    }) == (1, ["a cycle in src/:",
               "  src/x/ -> src/y/: a.c uses b",
               "  src/y/ -> src/x/: b.c uses c"])


def test_a_folder_and_a_file_of_its_parent_that_use_each_other_fail(tmp_path):
    assert check(tmp_path, {
        "top.c": calls("top", "a"),
        "x/a.c": "void a(void) {}",
        "x/b.c": calls("b", "top"),
    }) == (1, ["a cycle in src/:",
               "  src/top -> src/x/: top.c uses a",
               "  src/x/ -> src/top: b.c uses top"])
