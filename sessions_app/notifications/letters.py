"""What a copy of a notification says, before a transport puts it in its own form."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from django.conf import settings

from agents.text import clip
from sessions_app.models import Approval, Level, Notification, OutboxMessage
from sessions_app.notifications import questions

TITLES = {
    Level.INFO.value: "navi",
    Level.WARNING.value: "navi: warning",
    Level.INTERVENTION.value: "navi needs you",
}
MOST_FOLDED_SHOWN = 30
LONGEST_ABOUT = 80
LONGEST_REASON = 500
TOO_LONG = "The call is too long to show here. Read it in navi before you allow it."


@dataclass(frozen=True)
class Letter:
    text: str
    level: str = Level.INFO
    path: str = "/app/notifications"
    """The page that shows its cause."""
    approval: Approval | None = None
    """What it asks about. The text then gives the exact call."""
    workspace: str = ""
    """The name of the shared workspace that it comes from."""
    may_answer: bool = True
    about: str = ""
    """The title of the event that it tells of."""
    asking: Notification | None = None
    """Its notification, if that asks a question or has done so."""
    reason: str = ""
    """What the agent said with the call. It gets the room that the call leaves."""
    page: str = ""
    """Names this one attempt to wake somebody. A phone rings only for a name that is new to it."""
    is_update: bool = False
    """It takes the place of a message that was delivered, and so wakes nobody."""

    @property
    def subject(self) -> Approval | Notification | None:
        """What its buttons answer."""
        return self.approval or self.asking

    @property
    def is_open(self) -> bool:
        if self.approval:
            return self.approval.status == Approval.Status.PENDING
        return bool(self.asking and self.asking.question)

    @property
    def title(self) -> str:
        title = f"{TITLES[self.level]} ({self.workspace})" if self.workspace else TITLES[self.level]
        return f"{title} · {clip(self.about, LONGEST_ABOUT)}" if self.about else title

    @property
    def link(self) -> str:
        return settings.NAVI_PUBLIC_URL and settings.NAVI_PUBLIC_URL + self.path

    def fitted(self, limit: int, size: Callable[[str], int]) -> tuple[str, list[str]]:
        """Its text within a service's limit, and the decisions that buttons may offer with it."""
        question = self.asking and questions.of(self.asking)
        answers = [*question.labels] if question else []
        decisions = ["allow", "deny"] if self.approval else []
        offered = decisions + answers if self.is_open and self.may_answer else []
        if size(self.text) <= limit:
            return self._with_reason(limit, size), offered
        if self.approval and self.is_open:
            text = f"Approval needed: {clip(self.approval.summary, 200)}\n\n{TOO_LONG}"
            return text, [each for each in offered if each != "allow"]
        text = self.text
        while size(text) > limit:
            text = clip(text, len(text) * limit // size(text))
        return text, offered

    def _with_reason(self, limit: int, size: Callable[[str], int]) -> str:
        """On one line and after the call, so that it cannot pass for a part of that."""
        words = _visible(" ".join(self.reason.split())) if self.is_open else ""
        for length in range(LONGEST_REASON, 0, -50) if words else ():
            if size(text := f"{self.text}\n\nThe agent says: {clip(words, length)}") <= limit:
                return text
        return self.text


def of(copy: OutboxMessage, *, exact_call: bool = True) -> Letter:
    return replace(
        _content(copy, exact_call=exact_call),
        workspace="" if copy.workspace.is_personal else copy.workspace.name,
        may_answer=bool(copy.reader and copy.reader.may_respond),
        page=f"page-{copy.pk}" if _is_page(copy.notification) else "",
        is_update=copy.status == OutboxMessage.Status.DELIVERED,
    )


def _is_page(notification: Notification | None) -> bool:
    is_urgent = notification is not None and notification.level == Level.INTERVENTION
    return is_urgent and hasattr(notification, "escalation")


def _content(copy: OutboxMessage, *, exact_call: bool) -> Letter:
    first = copy.notification
    assert first
    folded = Notification.objects.filter(copies__folded_into=copy).order_by("id")
    if later := list(folded.only("message", "level", "run", "approval")):
        return _digest(sorted([first, *later], key=lambda each: each.pk))
    path = first.workspace.page_url(f"/app/notifications/{first.pk}")
    if first.approval and exact_call:
        level = first.level if first.approval.status == Approval.Status.PENDING else Level.INFO
        text = _question(first.approval, first.outcome)
        return Letter(text, level, path, first.approval, asking=first, reason=first.approval.reason)
    # A sender writes the title, so it is kept away from a question about a call.
    about = "" if first.approval else first.subtitle
    if first.outcome:
        # A page whose alert resolved before it was sent has still been read by nobody.
        is_news = first.resolved_at and not (first.acknowledged_at or copy.sent_at)
        level = first.level if is_news else Level.INFO
        return Letter(f"{first.outcome}\n\n{first.text}", level, path, about=about, asking=first)
    asking = first if first.question else None
    return Letter(first.text, first.level, path, about=about, asking=asking)


def _digest(notifications: list[Notification]) -> Letter:
    shown = notifications[:MOST_FOLDED_SHOWN]
    lines = [f"{len(notifications)} notifications:"]
    lines += [f"• {clip(' '.join(each.text.split()), 200)}" for each in shown]
    if more := len(notifications) - len(shown):
        lines.append(f"And {more} more, in navi.")
    level = max((each.level for each in notifications), key=Level.values.index)
    return Letter("\n".join(lines), level, shown[0].workspace.page_url("/app/notifications"))


def _question(approval: Approval, outcome: str) -> str:
    is_open = approval.status == Approval.Status.PENDING
    arguments = json.dumps(approval.arguments, ensure_ascii=False, indent=1)
    parts = [
        f"{'Approval needed' if is_open else approval.get_status_display()}: {approval.summary}",
        outcome if is_open else approval.who_answered,
        approval.disclosure,
        "An earlier call like it was interrupted, and may have acted." * approval.is_repeat,
        f"{approval.tool} {arguments}",
        approval.diff,
    ]
    return "\n\n".join(map(_visible, filter(None, parts)))


def _visible(text: str) -> str:
    """Spells out the characters that could hide or reorder a part of the call."""
    return "".join(c if c.isprintable() or c == "\n" else f"\\u{ord(c):04x}" for c in text)
