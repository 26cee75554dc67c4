"""Fills a benchmark's database. It runs inside `manage.py shell`, and prints what it made."""

import json
import uuid
from datetime import datetime, timedelta
from itertools import islice

from django.db import transaction
from django.test import Client
from django.utils import timezone

from sessions_app.accounts import accounts
from sessions_app.models import Conversation, Message, Run, Session, Workspace
from synapse_app.models import DedupeKey, Delivery, Expectation, Schedule, Target
from synapse_app.preferences import user_settings
from synapse_app.targets import targets

HISTORY = timedelta(days=30)


@transaction.atomic
def seed(
    *,
    target_count: int = 1,
    sessions: int = 0,
    deliveries: int = 0,
    timers: int = 0,
    role: str = "user",
) -> None:
    user = accounts.create_user(username="bench", role=role, password=None)
    workspace = user.workspace
    user_settings.update(
        workspace=workspace,
        editor=user,
        reactions_enabled=True,
        instructions="Summarise each todo. Tell me about those that are due this week. " * 10,
        dispatcher_instructions="Todos go to the assistant. One chat is one conversation. " * 5,
        daily_token_budget=10**12,
    )
    made = [
        targets.create(workspace=workspace, token_ref=f"Target {n}") for n in range(target_count)
    ]
    if sessions:
        _add_history(workspace, made, sessions, deliveries)
    _add_timers(workspace, timers)
    browser = Client()
    browser.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    account = {
        "token": accounts.create_token(user=user),
        "cookie": browser.cookies["sessionid"].value,
        "targets": [(target.path, target.secret) for target in made],
    }
    print(json.dumps(account))


def _add_timers(workspace: Workspace, count: int) -> None:
    """Half schedules and half expectations, of 50 accounts, none of them due for a day."""
    owners = [
        workspace,
        *(
            accounts.create_user(username=f"u{n}", role="user", password=None).workspace
            for n in range(49 if count else 0)
        ),
    ]
    now, later = timezone.now(), timezone.now() + timedelta(days=1)
    rows = [
        {"workspace": owners[n % len(owners)], "name": str(n), "due_at": later}
        for n in range(count // 2)
    ]
    Schedule.objects.bulk_create(Schedule(at=later, next_at=later, **row) for row in rows)
    times = {"deadline": later, "counts_from": now, "read_until": now, "every_seconds": 86_400}
    Expectation.objects.bulk_create(
        Expectation(event_type=f"backup.{row['name']}", **times, **row) for row in rows
    )


def _add_history(
    workspace: Workspace, made: list[Target], session_count: int, delivery_count: int
) -> None:
    """One user's month: every delivery finished, ten to a session."""

    def moment(index: int, count: int) -> datetime:
        return timezone.now() - HISTORY * (1 - index / count)

    conversations = Conversation.objects.bulk_create(
        Conversation(
            workspace=workspace, key=f"chat:{n}", key_digest=Conversation.digest_of(f"chat:{n}")
        )
        for n in range(session_count)
    )
    sessions = Session.objects.bulk_create(
        Session(
            workspace=workspace,
            name="Synapse: todo.created",
            profile_id="assistant",
            special=True,
            conversation=conversation,
            session_metadata={"synapse": {"session_key": conversation.key, "events": []}},
            created_at=moment(n, session_count),
            last_active=moment(n, session_count),
        )
        for n, conversation in enumerate(conversations)
    )
    runs = Run.objects.bulk_create(
        Run(
            workspace=workspace,
            session=session,
            conversation=session.conversation,
            status=Run.Status.FINISHED,
            created_at=session.created_at,
            ended_at=session.created_at,
        )
        for session in sessions
    )
    Message.objects.bulk_create(
        Message(session=session, role=role, content="Renew the certificate by Friday.")
        for session in sessions
        for role in ("system", "user", "assistant")
    )
    envelope = json.dumps({"payload": {"notes": "Due on Friday. " * 20, "for": "CUSTOMER"}})
    numbers = iter(range(delivery_count))
    while batch := list(islice(numbers, 5000)):
        DedupeKey.objects.bulk_create(DedupeKey(digest=uuid.uuid4().hex * 2) for _ in batch)
        Delivery.objects.bulk_create(
            Delivery(
                workspace=workspace,
                target=made[n % len(made)],
                event_id=str(n),
                event_id_digest=Delivery.digest_of(str(n)),
                event_type="todo.created",
                title="Due on Friday.",
                status="finished",
                profile_id="assistant",
                run=(run := runs[n * session_count // delivery_count]),
                session_id=run.session_id,
                **dict.fromkeys(("created_at", "routed_at", "ended_at"), moment(n, delivery_count)),
                envelope_json=envelope.replace("CUSTOMER", f"customer{n}"),
                body=envelope.encode(),
            )
            for n in batch
        )
