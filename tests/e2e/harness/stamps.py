"""Times in whole milliseconds, as poold keeps them: seconds in floats do not subtract exactly."""

from datetime import datetime, timedelta, timezone

EPOCH = datetime.fromtimestamp(0, timezone.utc)


def ms(stamp: str) -> int:
    """An RFC 3339 stamp, since the epoch."""
    return (datetime.fromisoformat(stamp) - EPOCH) // timedelta(milliseconds=1)
