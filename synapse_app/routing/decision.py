from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from agents.messages import Usage
from sessions_app import cron_lines
from sessions_app.models import Level

MAX_TASK_LENGTH = 10_000
SKIP = "skip"
"""What the dispatcher gives in place of a profile's id."""


@dataclass(frozen=True)
class Collecting:
    """Events with the same key wait for each other, and are then handled as one."""

    key: str
    name: str
    quiet_seconds: float = 0
    longest_seconds: float = 0
    cron: str = ""
    level: str = ""
    """Set if they end in a notification, and not in a run."""
    joins_late: bool = False
    """The event catches up with a batch that has been released, and has started no run yet."""

    def release_at(self, *, first: datetime, latest: datetime, zone: ZoneInfo) -> datetime:
        if self.cron:
            return cron_lines.next_after(self.cron, first, zone)
        longest = timedelta(seconds=self.longest_seconds or 10 * self.quiet_seconds)
        return min(latest + timedelta(seconds=self.quiet_seconds), first + longest)


@dataclass(frozen=True)
class Decision:
    action: Literal["skip", "notify", "react"]
    reason: str = ""
    detail: str = ""
    understood: str = ""
    task: str = ""
    """For `notify`, the message."""
    level: str = Level.INFO
    profile_id: str = ""
    """As asked for: the account's role has not been considered yet."""
    session_key: str = ""
    """Folded. Empty means that the event stands alone."""
    key_is_dispatchers: bool = False
    """So it is used only if the conversation is not kept for another sender."""
    sources: Sequence[str] = ()
    """Whose pins and keys the dispatcher has read, and may be quoting."""
    withheld: str = ""
    doubt: str = ""
    """Why a person should look at this skip, if they should."""
    rule: str = ""
    when_busy: str = ""
    collect: Collecting | None = None
    usage: Usage | None = None
