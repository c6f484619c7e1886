"""The daemon's cron times against croniter's, for seeded random expressions."""

import random
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from croniter import croniter

FIELDS = [(0, 59, []), (0, 23, []), (1, 28, []),
          (1, 12, "jan feb mar apr may jun jul aug sep oct nov dec".split()),
          (0, 6, "sun mon tue wed thu fri sat".split())]
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe",
         "America/Santiago", "Pacific/Kiritimati"]


def field(rng, index):
    least, most, names = FIELDS[index]

    def value(number):
        return names[number - least] if names and rng.random() < 0.4 else str(number)

    def item():
        first, last = sorted(rng.sample(range(least, most + 1), 2))
        return rng.choice([value(first), f"{value(first)}-{value(last)}",
                           f"{first}-{last}/{rng.randint(2, 5)}"])

    kind = rng.random()
    if kind < 0.35:
        return "*"
    # croniter departs from cron where a day field is */N, or lists every day.
    if kind < 0.5 and index not in (2, 4):
        return f"*/{rng.randint(2, 7)}"
    text = ",".join(item() for _ in range(rng.randint(1, 3)))
    words = ["*"] * 5
    words[index] = text
    expanded = croniter.expand(" ".join(words))[0][index]
    return "*" if expanded == ["*"] or len(expanded) > most - least else text


def is_near_a_change(local, zone):
    moment = local.replace(tzinfo=zone).timestamp()
    return len({datetime.fromtimestamp(moment + step, zone).utcoffset()
                for step in (-7200, 7200)}) > 1


def test_times_agree_with_croniter(daemon):
    """croniter is given local times. What happens as the clocks change is in test_calendar.c."""
    rng = random.Random(5)
    daemon.start()
    compared = 0
    for number in range(150):
        text, zone = " ".join(field(rng, index) for index in range(5)), ZoneInfo(rng.choice(ZONES))
        name = f"s{number}"
        daemon.call("schedule.add", name=name, cron=text, timezone=zone.key, argv=["true"])
        daemon.call("schedule.pause", name=name)
        before = datetime.now(timezone.utc)
        times = [datetime.fromisoformat(time).astimezone(zone)
                 for time in daemon.call("schedule.next", name=name, count=12)["times"]]
        assert len(times) == 12
        starts = [before.astimezone(zone), *times]
        # Around a full minute, it is unknown on which side of it the daemon looked at the clock.
        if datetime.now(timezone.utc).minute != (before - timedelta(milliseconds=1)).minute:
            starts, times = starts[1:], times[1:]
        for start, time in zip(starts, times):
            local = start.replace(tzinfo=None)
            expected = croniter(text, local).get_next(datetime)
            if not is_near_a_change(local, zone) and not is_near_a_change(expected, zone):
                assert time.replace(tzinfo=None) == expected, f"{text} in {zone} after {start}"
                compared += 1
    assert compared > 1500
