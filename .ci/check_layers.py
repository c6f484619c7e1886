"""Checks every #include against the layering in docs/architecture.md."""

import re
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]

# The folders of the client, lowest first. Each may include those before it.
CLIENT = [f"client/{name}" for name in
          ("io view rpc cli jobs logs attach submit bulk edit map crontab metrics top timeline "
           "commands").split()]

BACKEND_SHARED = ["daemon/backend/backend.h", "daemon/backend/channel.h",
                  "daemon/backend/run_request.h", "daemon/backend/subprocess.h",
                  "daemon/backend/worker_program.h", "common/", "<uv>"]

# What a folder may include besides itself and libc: prefixes of paths, and <libraries>.
USES: dict[str, list[str]] = {
    "daemon": ["daemon/", "common/", "<uv>", "<jansson>", "<systemd>"],
    "daemon/api": ["daemon/engine/", "daemon/store/", "daemon/core/", "daemon/config/", "common/",
                   "<uv>", "<jansson>"],
    "daemon/engine": ["daemon/core/", "daemon/store/", "daemon/backend/", "daemon/config/",
                      "common/", "<uv>", "<jansson>"],
    "daemon/backend": ["daemon/worker/messages.h", "common/", "<uv>"],
    "daemon/backend/local": [*BACKEND_SHARED, "daemon/backend/board.h", "daemon/worker/messages.h",
                             "daemon/worker/record.h", "daemon/worker/board_layout.h"],
    "daemon/backend/slurm": [*BACKEND_SHARED, "daemon/worker/spool.h"],
    "daemon/worker": ["common/"],
    "daemon/store": ["daemon/core/", "common/", "<sqlite3>"],
    "daemon/config": ["daemon/core/", "common/", "<yaml>", "<jansson>"],
    "daemon/core": [],
    "client": ["client/", "common/", "<jansson>"],
    **{folder: [*(f"{below}/" for below in CLIENT[:at]), "common/", "<jansson>", "<libsmartcols>",
                "<csv>", "<xxhash>"]
       for at, folder in enumerate(CLIENT)},
    "common": ["<jansson>"],
}
USES["client/crontab"].append("daemon/core/cron.h")
LIBRARIES = {use for uses in USES.values() for use in uses if use.startswith("<")}
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(?P<path>[^"]+)"|<(?P<system>\w+))')


def violations(source: Path) -> Iterator[str]:
    name = source.relative_to(ROOT)
    layer = next(str(folder) for folder in name.parents if str(folder) in USES)
    if layer in ("daemon", "client") and str(name.parent) != layer:
        yield f"{name}: its folder has no row in {Path(__file__).name}"
        return
    allowed = (f"{layer}/", *USES[layer])
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        used = match["path"] or f"<{match['system']}>"
        if match["system"] and used not in LIBRARIES:
            continue
        if ".." in used or not used.startswith(allowed):
            yield f"{name}:{number}: {layer}/ may not include {used}"


def main() -> int:
    sources = [path for top in ("daemon", "client", "common")
               for path in sorted((ROOT / top).rglob("*.[ch]"))]
    found = [line for source in sources for line in violations(source)]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
