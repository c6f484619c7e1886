"""The examples and the JSON Schema in config/, against the loader."""

import json
import re

import jsonschema
import pytest
import yaml

from harness import ROOT

SCHEMA = json.loads((ROOT / "config/poold.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
# For each key, the two must agree on each of these.
VALUES = [None, True, "flase", "Off", -21, 1, 4, 1.5, "4", 2 ** 33, "10x", "1h30m", "5 min", "8GiB",
          "1 GB", "None", "CALLER_RUNS", "CallerRunsPolicy", "Eager", ["a"], {"A": "b"}]


def keys(schema, path=()):
    for name, inner in schema["properties"].items():
        if "properties" in inner:
            yield from keys(inner, (*path, name))
        else:
            yield (*path, name), inner


def nested(path, value):
    return {path[0]: nested(path[1:], value)} if path else value


def test_the_schema_is_current(daemon):
    printed = daemon.run_to_exit("--schema").stdout
    assert json.loads(printed) == SCHEMA, "run `make schema`"
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    sections = re.search(r"use (.*), or indent", daemon.check({"zzzzzzzz": {}}).stderr)[1]
    assert set(re.split(", | or ", sections)) == set(SCHEMA["properties"])


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("config/*.yaml")))
def test_an_example_is_good(daemon, name):
    text = (ROOT / "config" / name).read_text()
    VALIDATOR.validate(yaml.safe_load(text))
    done = daemon.check(text)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_schema_and_the_loader_agree_on_each_key_of_a_pool(daemon):
    for path, inner in keys(SCHEMA["properties"]["pools"]["additionalProperties"]):
        pools = [nested(path, value) for value in VALUES]
        done = daemon.check("pools:\n" + "".join(f"  p{number}: {json.dumps(pool)}\n"
                                                 for number, pool in enumerate(pools)))
        refused = {int(line) for line in re.findall(r"^\S+yaml:(\d+):", done.stderr, re.M)}
        # Of free text, such as a user's name, the schema knows only that it is one value.
        is_text = re.search("/(text|words|name|counts)", json.dumps(inner))
        # Nor does it know that memory is at least 1 MiB, or that more than one card must be whole.
        is_text = is_text or path[-1] in ("memory_free", "gpus") or path in (
            ("defaults", "memory"), ("ceilings", "memory"))
        for line, pool in enumerate(pools, 2):
            valid = VALIDATOR.is_valid({"pools": {"p": pool}})
            assert valid == (line not in refused) or (valid and is_text), pool


@pytest.mark.parametrize("config, good", [
    (None, True),
    ({"resources": {"cpus": 1.5, "memory": "4G", "gpus": [0, "GPU-1"], "db": 2}}, True),
    ({"resources": {"db": "many"}}, False),
    ({"pools": {"p": {"rate": "0.5/s", "defaults": {"memory": "auto", "uses": {"db": 1}}}}}, True),
    ({"x-any": [1], "daemon": None, "pools": {"a": None}}, True),
    ({"daemon": {"retain": "none", "sync": "Periodic", "stop_grace": 1.5}}, True),
    ({"daemon": {"stop_grace": "none"}}, False),
    ({"daemon": {"max_jobs_per_user": 0}}, False),
    ({"schedules": {"s": {"every": "5m", "argv": ["sleep", 1], "umask": "077"}}}, True),
    ({"schedules": {"s": {"every": "5m", "command": "true", "hold": True}}}, False),
    ({"pool": {}}, False),
    ({"pools": {"-a": {}}}, False),
    ({"pools": {"a": {"worker": {"nicer": 1}}}}, False),
])
def test_they_agree_on_the_files_shape(daemon, config, good):
    assert VALIDATOR.is_valid(config) == good
    assert daemon.check(json.dumps(config)).returncode == (0 if good else 78)
