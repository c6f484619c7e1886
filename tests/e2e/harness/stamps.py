"""Times in whole milliseconds, as poold keeps them: seconds in floats do not subtract exactly."""

from datetime import datetime, timedelta, timezone

EPOCH = datetime.fromtimestamp(0, timezone.utc)
# A cron time that no test will meet: the 29th of February, if it is a Sunday.
SELDOM = "0 0 29 2 */7"


def ms(stamp: str) -> int:
    """An RFC 3339 stamp, since the epoch."""
    return (datetime.fromisoformat(stamp) - EPOCH) // timedelta(milliseconds=1)
