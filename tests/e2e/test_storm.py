"""The quick form of `make soak`."""

import pytest

from storm import VICTIMS, Storm


@pytest.mark.parametrize("sync, seed", [("always", 1), ("periodic", 2)])
@pytest.mark.parametrize("victim", VICTIMS)
def test_random_kills_break_no_promise(daemon, victim, sync, seed):
    storm = Storm(daemon, seed, sync)
    storm.blow(victim, kills=15, jobs=300)
    assert sum(storm.check().values()) == 300


@pytest.mark.parametrize("forge", [
    lambda runs: runs + runs[:1],
    lambda runs: runs[1:],
    lambda runs: runs + ["0 999 1\n"],
], ids=["twice", "never", "unrecorded"])
def test_the_check_notices_a_false_history(daemon, folder, forge):
    storm = Storm(daemon, 1, "periodic")
    storm.blow("daemon", kills=1, jobs=5)
    runs = folder / "runs"
    runs.write_text("".join(forge(runs.read_text().splitlines(keepends=True))))
    with pytest.raises(AssertionError):
        storm.check()
