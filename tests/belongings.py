"""An account that has one of everything, and which of it each route's id stands for."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime

from django.db import transaction

from agents.scripted import Answer, call, route
from sessions_app.accounts import accounts
from sessions_app.consent import approvals
from sessions_app.files import files
from sessions_app.memory import notes
from sessions_app.notifications import channels, devices
from sessions_app.on_call import overrides, rota
from sessions_app.trust import shares
from sessions_app.workspaces import workspaces
from synapse_app.backtests import lifecycle, pins
from synapse_app.clock import expectations, schedules
from synapse_app.models import Batch, Review
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook
from synapse_app.targets import bots
from tests import acts
from tests.factories import RuleFactory, TargetFactory, UserFactory
from tests.offline import offline
from tests.servers.bot_api import bot_api
from tests.servers.push_service import push_service

MARK = "zanzibar"
"""In every text that the account owns."""

A_FAR_DAY = datetime(3000, 1, 1, tzinfo=UTC)

# The first match counts. A route that has an id and no match here fails the tests.
KINDS = {
    "share": "shares/",
    "approval": "approvals/",
    "backtest": "backtests/",
    "batch": "batches/",
    "channel": "channels/",
    "expectation": "expectations/",
    "file": "files/",
    "invitation": "invitations/",
    "member": "members/",
    "note": "notes/",
    "schedule": "schedules/",
    "connection": "connections/",
    "delivery": "deliveries/|activity/",
    "device": "push-subscriptions/|devices/",
    "grant": "grants/|permissions/",
    "notification": "notifications/",
    "override": "overrides/",
    "pin": "pins/",
    "rule": "rules/",
    "session": "sessions/",
    "target": "targets/|webhooks/",
    "token": "tokens/",
    "version": "versions/|history/",
}


def fill(name, path, things):
    """The value for a parameter of a route that names one of the things."""
    if name == "slug":
        return things["workspace"].slug
    return things["user"].username if name == "username" else str(things[kind_at(path)].pk)


def kind_at(path):
    kind = next((kind for kind, pattern in KINDS.items() if re.search(pattern, path)), None)
    assert kind, f"Say in tests/belongings.py what the id in {path} stands for."
    return kind


@contextmanager
def furnished(model, settings, *, shared=False):
    """Yields objects by kind, with the "user" and the "workspace". It is `offline` meanwhile."""
    with bot_api() as telegram, push_service() as push, offline(model.url, telegram.url, push.url):
        settings.NAVI_TELEGRAM_API_BASE = telegram.url
        settings.NAVI_PUBLIC_URL = "https://navi.test"
        settings.NAVI_PUSH_ALLOW_PRIVATE = True
        user = UserFactory(username=MARK, admin=True)
        workspace = (
            workspaces.create(by=user, name=MARK, role="admin") if shared else user.workspace
        )
        browser = push.subscription()
        accounts.create_token(user=user, name=MARK)
        rota.configure(workspace=workspace, rota=[MARK])
        yield {
            "user": user,
            "workspace": workspace,
            "invitation": workspace.invitations.create(
                role="viewer", invited_by=workspace.memberships.get(), expires_at=A_FAR_DAY
            ),
            "member": workspace.memberships.get(),
            "browser": browser,
            "token": user.api_tokens.get(),
            "device": devices.subscribe(
                user=user, endpoint=browser["endpoint"], label=MARK, **browser["keys"]
            ),
            "connection": bots.connect(
                workspace=workspace, token=telegram.token, name=MARK
            ).connection,
            "grant": approvals.grant(
                workspace=workspace, tool="ssh_exec", scope=MARK, summary=MARK
            ),
            "rule": RuleFactory(
                workspace=workspace, name=MARK, event_type=f"{MARK}.never", position=0
            ),
            **_history(model, user, workspace),
            "note": notes.update(
                note=notes.add(workspace=workspace, text=f"{MARK}?", origin="outside"),
                text=MARK,
            ),
            "share": shares.add(workspace=workspace, source="notes", audience="chat:tg:42"),
            "schedule": schedules.create(
                workspace=workspace, name=MARK, cron="0 8 29 2 *", action="notify"
            ),
            "expectation": expectations.create(
                workspace=workspace, name=MARK, every_seconds=86_400
            ),
            "override": overrides.create(
                workspace=workspace,
                username=MARK,
                starts_at=datetime(2900, 1, 1, tzinfo=UTC),
                ends_at=datetime(2901, 1, 1, tzinfo=UTC),
            ),
            "channel": channels.create(
                user=user, kind="ntfy", name=MARK, config={"url": f"{push.url}/{MARK}"}
            ),
        }


def _history(model, user, workspace):
    """Events that finished, await an approval, failed and are held, and what they left."""
    user_settings.update(
        workspace=workspace,
        editor=user,
        reactions_enabled=True,
        instructions=MARK,
        dispatcher_instructions=MARK,
    )
    target = TargetFactory(workspace=workspace, token_ref=MARK)

    def react(*answers):
        model.queue(*answers)
        return acts.react(target, {"text": MARK}, event_type=MARK)

    routed = route(task=MARK, session_key=MARK, understood=MARK)
    delivery = react(routed, call("notify", message=MARK), MARK)
    react(route(task=MARK), call("synapse_instructions", op="update", content=f"{MARK}!"))
    failed = react(routed, Answer(MARK, status=401))
    backtest = lifecycle.create(
        workspace=workspace, rules=[{"name": MARK, "action": "ignore"}], limit=1
    )
    acts.work()
    digest = rulebook.create(
        workspace=workspace, name=MARK, action="notify", collect_cron="0 8 29 2 *"
    )
    assert react().reason == "collecting"
    rulebook.delete(rule=digest)
    user_settings.update(workspace=workspace, editor=user, daily_token_budget=0)
    assert react().status == "held"
    return {
        "target": target,
        "delivery": delivery,
        "session": delivery.session,
        "file": files.keep(
            session=delivery.session, name=MARK, content=MARK.encode(), sources=["members"]
        ),
        "approval": workspace.approvals.get(),
        "notification": workspace.notifications.get(message=MARK),
        "version": workspace.instruction_versions.first(),
        "backtest": backtest,
        "batch": Batch.objects.get(workspace=workspace),
        "review": Review.objects.create(workspace=workspace, delivery=failed, doubt="unpinned"),
        "pin": pins.pin(delivery=delivery, action="react", session_key=MARK),
    }


@contextmanager
def undone():
    """Whatever the block writes is rolled back, so that each request meets the same objects."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
