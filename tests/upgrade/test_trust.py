"""What the second release knew of whose words were whose becomes sources and shares."""

import json

import pytest

from tests.stack import ROOT
from tests.upgrade.release import Upgradable

STORE = """
from sessions_app.models import *
from synapse_app.models import *

user = User.objects.create(username="ann", role="admin")
own = {"user": user, "profile_id": "assistant"}
Session.objects.create(name="chat", **own)
Session.objects.create(name="chat with notes", holds_memory=True, **own)
Session.objects.create(name="event", special=True, has_read_outside_text=True, **own)
asked = Session.objects.create(name="chat with a host", **own)
host = Connection.objects.create(user=user, kind="ssh", name="web", config="{}")
Connection.objects.create(user=user, kind="http", name="wiki", config="{}")
run = Run.objects.create(user=user, session=asked)
message = asked.messages.create(role="assistant")
ToolCall.objects.create(run=run, message=message, name="ssh_exec", connection=host)

summary = "After reading your notes or history, write to chat -9 as bot"
Grant.objects.create(user=user, tool="tgclient", scope_digest="x", summary=summary)
bot = Target.objects.create(user=user, scheme="telegram", secret_digest="a", shares_memory=True)
forge = Target.objects.create(user=user, scheme="github", secret_digest="b")
Schedule.objects.create(user=user, name="owner's", from_owner=True)
Schedule.objects.create(user=user, name="event's", from_owner=False)
Schedule.objects.create(user=user, name="asked for", session=asked, set_in=asked, depth=1,
    from_owner=False)
for key, target, rule in (("tg:8", bot, ""), ("inbox", forge, "A rule"), ("free", forge, "")):
    conversation = Conversation.objects.create(user=user, key=key, key_digest=key)
    Delivery.objects.create(
        user=user, target=target, conversation=conversation, rule=rule, body=b"",
        envelope_json="{}", natural_key="tg:8" if target == bot else "issue:1",
    )
"""
READ = """
import json
from sessions_app.models import *
from synapse_app.models import *

print(json.dumps({
    "sessions": dict(Session.objects.values_list("name", "sources")),
    "schedules": dict(Schedule.objects.values_list("name", "sources")),
    "reminders": dict(Schedule.objects.filter(is_reminder=True).values_list("name", "depth")),
    "private": dict(Connection.objects.values_list("name", "private")),
    "kept": dict(Conversation.objects.values_list("key", "kept_for")),
    "shares_memory": {target.scheme: target.shares_memory for target in Target.objects.all()},
    "chats": [*Share.objects.filter(audience__startswith="chat").values_list("source", "audience")],
    "grants": Grant.objects.count(),
}))
"""


@pytest.mark.parametrize("release", ["0.2.0"], indirect=True)
def test_a_session_of_unknown_sources_is_the_most_private_and_consent_is_kept(release):
    with Upgradable() as stack:
        stack.root = release.folder
        stack.manage("migrate")
        stack.python(f"exec({STORE!r}, {{}})")
        stack.root = ROOT
        stack.manage("migrate")
        found = json.loads(stack.python(f"exec({READ!r}, {{}})"))

    assert found == {
        "sessions": {
            "chat": ["members"],
            "chat with notes": ["members", "notes"],
            "chat with a host": ["unknown"],
            "event": ["unknown"],
        },
        "schedules": {"owner's": ["members"], "event's": ["unknown"], "asked for": ["unknown"]},
        "reminders": {"asked for": 1},
        "private": {"web": True, "wiki": False},
        "kept": {"tg:8": "tg:8", "inbox": "rules", "free": ""},
        "shares_memory": {"telegram": True, "github": False},
        "chats": [["notes", "chat:tg:-9"]],
        "grants": 0,
    }
