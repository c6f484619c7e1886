"""The fuzzer does not guess a method's name, so each method needs a seed."""

import json
import re

from harness import ROOT


def test_every_method_has_a_seed():
    methods = re.findall(r'ROW\("(\w+\.\w+)",', (ROOT / "daemon/api/handlers.h").read_text())
    seeded = {json.loads(line)["method"] for seed in (ROOT / "tests/fuzz/request").iterdir()
              for line in seed.read_text().split("\n") if line}
    assert seeded == set(methods)
