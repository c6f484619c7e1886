"""`make demo`, whose script checks the exit code of each step itself."""

import re
import subprocess
from pathlib import Path

from harness import DEADLINE, ROOT


def test_the_demo_grows_rejects_and_cleans_up(sandbox):
    done = subprocess.run([ROOT / "docs/demo.sh", sandbox.build], env=sandbox.env, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=DEADLINE)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "(exit code 75)" in done.stdout
    assert done.stdout.count("succeeded") >= 8
    assert not Path(re.search(r"/tmp/poold-demo\.\w+", done.stdout)[0]).exists()
