"""A restart executes poold anew, and must not lose what its command line said."""

import psutil
import pytest

from harness import wait_for


@pytest.mark.parametrize("options", [[], ["--system"]])
def test_a_restart_keeps_the_options(daemon, options):
    """Without --system, a daemon that is not root would turn to its user's own config."""
    daemon.argv += options
    daemon.start().call("daemon.restart")
    wait_for(lambda: daemon.log_text().count("is listening") == 2, "the next daemon")
    daemon.reconnect()
    assert sorted(psutil.Process(daemon.pid).cmdline()[1:]) == sorted(daemon.argv[1:])
