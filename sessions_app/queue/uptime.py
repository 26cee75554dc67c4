"""Records when some worker was running, so that navi can say when none was."""

from datetime import datetime, timedelta

from django.utils import timezone

from sessions_app.models.jobs import Uptime

BEAT_SECONDS = 5
LONGEST_GAP = timedelta(seconds=4 * BEAT_SECONDS)


def beat() -> None:
    now = timezone.now()
    if not Uptime.objects.filter(until__gt=now - LONGEST_GAP).update(until=now):
        Uptime.objects.create(since=now, until=now)


def downtime(since: datetime) -> timedelta:
    """For how long no worker has run between then and now."""
    stretches = Uptime.objects.values_list("since", "until").order_by("since")
    if (first := stretches.first()) is None:
        return timedelta()
    down, covered, now = timedelta(), max(since, first[0]), timezone.now()
    for start, end in [*stretches.filter(until__gt=covered), (now, now)]:
        if start - covered > LONGEST_GAP:
            down += start - covered
        covered = max(covered, end)
    return down
