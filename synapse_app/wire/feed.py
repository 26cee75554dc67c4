"""A feed's entry, or a change of a page, as an event."""

import hashlib
import json
from collections import Counter
from datetime import datetime
from typing import Any

from synapse_app.wire.body import text_at
from synapse_app.wire.titles import labelled
from synapse_app.wire.types import Event
from synapse_app.wire.unposted import Unposted


class Feed(Unposted):
    name = "feed"
    label = "Feed or page"
    hint = "navi fetches this feed's new entries, or this page's changes."

    def describe(self, payload: Any) -> str:
        if text_at(payload, "diff"):
            return labelled("Changed", text_at(payload, "title", "url"))
        return labelled(text_at(payload, "feed"), text_at(payload, "title", "text", "url"))

    def published(self, envelope: dict[str, Any]) -> float:
        """In Unix time, and 0 for an entry that has no date."""
        date = text_at(envelope, "payload.published")
        return datetime.fromisoformat(date).timestamp() if date else 0

    def entries(self, entries: list[dict[str, Any]], *, title: str, source: str) -> list[Event]:
        """In the feed's order. `source` keeps the ids of one address apart from another's.

        An entry that is edited keeps its name. Some feeds give many entries the same name, so an
        entry is also known by its looks, and by its name only where no other one has that.
        """
        distinct = {_looks(entry): entry for entry in entries}
        names = Counter(map(_name, distinct.values()))
        return [
            self.event(
                {"feed": title, **entry},
                event_id=entry["id"] or entry["url"] or looks,
                event_type="feed.entry",
                dedupe_id=f"{source} looks {looks}",
                second_dedupe_id=f"{source} name {name}" if name and names[name] == 1 else "",
            )
            for looks, entry in distinct.items()
            for name in [_name(entry)]
        ]

    def change_of_page(self, *, url: str, title: str, diff: str, event_id: str) -> Event:
        payload = {"url": url, "title": title, "diff": diff}
        return self.event(payload, event_id=event_id, event_type="page.changed")


def _name(entry: dict[str, Any]) -> str:
    return str(entry["id"] or entry["url"])


def _looks(entry: dict[str, Any]) -> str:
    words = "" if _name(entry) and entry["title"] else entry["text"]
    # A date tells apart entries that share a link. Other feeds date theirs anew at each request.
    date = entry["published"] if entry["url"] and not entry["id"] else ""
    facts = [_name(entry), entry["title"], words, date]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
