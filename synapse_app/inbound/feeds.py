"""One look at a feed or a page: what is new there since the last one."""

import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from agents.drivers import feeds
from agents.drivers.configs import Feed
from agents.tools import ToolError, Unreachable
from synapse_app import wire
from synapse_app.inbound import intake
from synapse_app.inbound.fetched import Fetched
from synapse_app.models import Target

MOST_AT_ONCE = 500
LONGEST_BACKOFF = 60 * 60
NO_LONGER_A_FEED = "The address was a feed, and now gives something else."

_DAY = 24 * 60 * 60


@dataclass(frozen=True)
class Position:
    """Which entries have been seen is kept with the dedupe keys, as for every other event."""

    since: float
    """When this address was added."""
    version: dict[str, Any] = field(default_factory=dict)
    is_feed: bool = False
    oldest: float | None = None
    """The date of the oldest entry at the first look."""
    text: str | None = None
    """A page's, at the last look."""
    changes: int = 0


def fetch(target: Target, feed: Feed, cursor: dict[str, Any], *, failures: int = 0) -> Fetched:
    at = Position(**cursor)
    try:
        document, version = feeds.fetch(
            feed,
            feeds.Version(**at.version),
            earlier_text=at.text or "",
            allow_private=target.workspace.is_admin,
        )
        if document and document.entries is None and at.is_feed:
            raise ToolError(NO_LONGER_A_FEED)
    except ToolError as error:
        raise Unreachable(str(error), retry_after=_pause_after(error, feed, failures)) from None
    at = replace(at, version=asdict(version))
    if document is None:
        return Fetched(asdict(at), pause=feed.interval)
    if document.entries is None:
        return _change(feed, document, at)
    return _new_entries(target, feed, document, at)


def _pause_after(error: ToolError, feed: Feed, failures: int) -> float:
    """A feed that fails is never asked more often than one that works."""
    asked = getattr(error, "retry_after", None)
    if asked is None and isinstance(error, feeds.Busy):
        asked = min(feed.interval * 2 ** min(failures + 1, 10), LONGEST_BACKOFF)
    return max(asked or 0, feed.interval)


def _change(feed: Feed, page: feeds.Document, at: Position) -> Fetched:
    after = replace(at, text=page.text, changes=at.changes + 1)
    if at.text in (None, page.text):
        return Fetched(asdict(replace(after, changes=at.changes)), pause=feed.interval)
    event = wire.Feed().change_of_page(
        url=feeds.without_query(feed.url),
        title=page.title,
        diff=page.diff,
        # Not by its text, since a page may change back.
        event_id=f"{at.since}-{after.changes}",
    )
    return Fetched(asdict(after), [event], pause=feed.interval)


def _new_entries(target: Target, feed: Feed, document: feeds.Document, at: Position) -> Fetched:
    listed = wire.Feed().entries(document.entries or [], title=document.title, source=feed.url)
    new: list[wire.Event] = []
    old: list[wire.Event] = []
    # Most feeds list the newest first.
    for event in reversed(intake.unseen(target=target, events=listed)):
        (old if _is_old(_date(event), at) else new).append(event)
    if all(map(_date, new)):
        new.sort(key=_date)
    if not at.is_feed:
        oldest = min(filter(None, map(_date, listed)), default=None)
        at = replace(at, is_feed=True, oldest=oldest, text=None)
    if len(new) > MOST_AT_ONCE:
        at = replace(at, version={})  # so that the next look reads the rest
    return Fetched(asdict(at), new[:MOST_AT_ONCE], pause=feed.interval, passed_over=old)


def _is_old(date: float, at: Position) -> bool:
    if not at.is_feed:
        # The first look may have failed for a while.
        return not at.since < date <= time.time()
    # An old entry slides back into a feed when a newer one is deleted. One that is dated among
    # those of the first look would have been there, so it is new and was only dated back.
    return bool(date and at.oldest and date < min(at.oldest, at.since - _DAY))


def _date(event: wire.Event) -> float:
    return wire.Feed().published(event.envelope)
