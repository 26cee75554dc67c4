"""Instructions to begin with. Each starter has a part for both documents, and they combine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction

from sessions_app.models import User, Workspace
from synapse_app.clock import schedules
from synapse_app.models import Doc, WhenBusy
from synapse_app.models.clock import Schedule
from synapse_app.preferences import user_settings


@dataclass(frozen=True)
class Starter:
    name: str
    summary: str
    reaction: str
    dispatcher: str
    when_busy: str = ""
    schedule: Mapping[str, str] | None = None

    def text_of(self, doc: Doc) -> str:
        return self.reaction if doc is Doc.REACTION else self.dispatcher


STARTERS = {
    "everyday": Starter(
        "Tell me what matters",
        "For mail, to-dos and any other source: a short note when something needs you.",
        reaction="""\
## In general
- Notify me when an event asks something of me, has a deadline, or reports that something broke. \
Say who, what and by when in two sentences, with the link if there is one.
- Use the level intervention only when waiting an hour would do harm, warning when it needs me \
today, and info for the rest.
- Ignore newsletters, marketing, receipts and confirmations of things I did myself.
- Do not notify me twice about one thing unless it has changed.
- If you are unsure whether to act, tell me what you would do instead of doing it.""",
        dispatcher="""\
## In general
- Use the assistant profile unless another rule here names a different one.
- Events about one mail thread, ticket or to-do are one conversation. Use the sender's \
conversation key, or else SOURCE:ID with the id of that thing, such as todo:481.
- An event that belongs to nothing else has no key.""",
    ),
    "code": Starter(
        "Code and reviews",
        "For GitHub, GitLab and Gitea: new issues, review requests and broken builds.",
        reaction="""\
## Repositories
- New issue: sum it up in two sentences, say whether it is a bug, a request or a question, and \
name what the report lacks. Notify me, as a warning if it is about security or lost data.
- Pull or merge request opened, or a review requested: notify me with the author, the purpose \
and the link.
- Failed build on the default branch: send a warning with the job, the commit and the link. Tell \
me when it passes again.
- Comment: notify me only if it asks a question or blocks a merge.
- Ignore stars, forks, labels, pushes, other builds and comments by bots.
- Never comment, close or merge.""",
        dispatcher="""\
## Repositories
- Events from GitHub, GitLab and Gitea go to the assistant profile.
- An issue, or a pull or merge request, is one conversation with its comments and reviews: use \
the sender's conversation key.
- The builds of one branch are one conversation, with the key ci:REPOSITORY:BRANCH.""",
    ),
    "alerts": Starter(
        "Alerts on call",
        (
            "For Alertmanager and Grafana: investigates, reports the likely cause, changes "
            "nothing. A newer event makes a waiting run decide again."
        ),
        reaction="""\
## Alerts
- Firing: if you can reach the host, check with read-only commands whether the fault is real. \
Notify me with what is affected, since when, the likely cause and the first thing to try.
- Use the level intervention for the severity critical, and warning for any other.
- Still firing: notify me again only if it has spread or become worse.
- Resolved: if you told me about it, send one line at the level info with how long it lasted.
- If it may pass by itself, set a follow-up to check again in ten minutes. Cancel that when \
the alert resolves.
- Ignore Watchdog and other alerts that always fire.
- Restart, delete and change nothing. Give me the command instead.""",
        dispatcher="""\
## Alerts
- Alerts go to the sysadmin profile, or to assistant if sysadmin is not listed.
- An alert group is one conversation from firing to resolved: use the sender's conversation key.
- Pass resolved alerts on too, so that the conversation learns how it ended.""",
        when_busy=WhenBusy.RECONSIDER,
    ),
    "mail": Starter(
        "Mail triage",
        "For a mailbox: tells you what needs you, and leaves the rest for a morning digest.",
        reaction="""\
## Mail
- Notify me of a mail that asks something of me or has a deadline: who, what and by when.
- If it has a deadline, set a follow-up to notify me the day before.
- Say nothing of the rest. The morning digest covers it.""",
        dispatcher="""\
## Mail
- Mail goes to the assistant profile. A thread is one conversation: use the sender's \
conversation key.
- Skip out-of-office replies, newsletters and advertising, judging by what a mail says.
- Pass on invoices, bookings, security notices and bounces, although programs send them.""",
        schedule={
            "name": "Morning digest",
            "cron": "0 8 * * *",
            "task": "Look up the mail of the last 24 hours with search_history, and notify me "
            "with one short summary, the most pressing first.",
        },
    ),
    "weekly": Starter(
        "A weekly summary",
        "Each Monday at nine: what happened last week, and what is still open.",
        reaction="## Summaries\n- Give counts first, then what still needs me, with its link.",
        dispatcher="",
        schedule={
            "name": "Weekly summary",
            "cron": "0 9 * * 1",
            "task": "Look up the last seven days with search_history, and notify me with one "
            "summary of them.",
        },
    ),
    "chats": Starter(
        "Chats",
        "For Telegram and Slack: answers simple questions and passes the rest to you.",
        reaction="""\
## Chats
- Answer a direct message briefly, in its language, as my assistant and never as me. If you \
have no way to reply, notify me with a draft.
- In a group, answer only when you are addressed.
- If a message needs my decision, such as a meeting, money or a promise, say that you will pass \
it on, and notify me with who wants what.
- Tell nobody about my plans, my whereabouts or other chats.
- Ignore messages from bots, edits, and people joining or leaving.""",
        dispatcher="""\
## Chats
- Chat messages go to the secretary profile, or to assistant if secretary is not listed.
- A chat, or a thread or topic within it, is one conversation: use the sender's conversation \
key, or else tg:CHAT_ID for Telegram. Never put two chats under one key.""",
    ),
}

# Without this, a dispatcher would rightly skip the first test event as noise.
TEST_EVENTS = Starter(
    "Test events",
    "Confirms that a test event arrived.",
    reaction="## Test events\n- When an event says that it is a test from navi, notify me that it "
    "arrived.",
    dispatcher="## Test events\n- A test event from navi goes to the assistant profile, with no "
    "key. Never skip it.",
)


@transaction.atomic
def adopt(*, workspace: Workspace, by: User, starters: Sequence[Starter]) -> None:
    """Add these to the end of both documents, except what they already hold."""
    current = user_settings.of(workspace)
    fields: dict[str, str | int] = {}
    for doc in Doc:
        text = current.text_of(doc).rstrip()
        parts = [starter.text_of(doc) for starter in (*starters, TEST_EVENTS)]
        fields[doc.field] = "\n\n".join([text, *(p for p in parts if p not in text)]).lstrip("\n")
        fields[f"{doc.field}_version"] = current.version_of(doc)
    for starter in starters:
        if starter.when_busy:
            fields["when_busy"] = starter.when_busy
        if (
            starter.schedule
            and not Schedule.objects.filter(
                workspace=workspace, name=starter.schedule["name"]
            ).exists()
        ):
            schedules.create(workspace=workspace, **starter.schedule)
    names = ", ".join(f"“{starter.name}”" for starter in starters)
    user_settings.update(workspace=workspace, editor=by, reason=f"Started from {names}.", **fields)
