"""An account that has one of everything, and which of it each route's id stands for."""

import re
from contextlib import contextmanager

from django.db import transaction

from agents.scripted import Answer, call, route
from sessions_app.accounts import accounts
from sessions_app.consent import approvals
from sessions_app.memory import notes
from sessions_app.notifications import channels, devices
from synapse_app.backtests import lifecycle, pins
from synapse_app.clock import expectations, schedules
from synapse_app.models import Batch
from synapse_app.routing import rulebook
from synapse_app.targets import bots
from tests import acts
from tests.factories import RuleFactory, TargetFactory, UserFactory
from tests.offline import offline
from tests.servers.bot_api import bot_api
from tests.servers.push_service import push_service

MARK = "zanzibar"
"""In every text that the account owns."""

# The first match counts. A route that has an id and no match here fails the tests.
KINDS = {
    "approval": "approvals/",
    "backtest": "backtests/",
    "batch": "batches/",
    "channel": "channels/",
    "expectation": "expectations/",
    "note": "notes/",
    "schedule": "schedules/",
    "connection": "connections/",
    "delivery": "deliveries/|activity/",
    "device": "push-subscriptions/|devices/",
    "grant": "grants/|permissions/",
    "notification": "notifications/",
    "pin": "pins/",
    "rule": "rules/",
    "session": "sessions/",
    "target": "targets/|webhooks/",
    "token": "tokens/",
    "version": "versions/|history/",
}


def kind_at(path):
    kind = next((kind for kind, pattern in KINDS.items() if re.search(pattern, path)), None)
    assert kind, f"Say in tests/belongings.py what the id in {path} stands for."
    return kind


@contextmanager
def furnished(model, settings):
    """Yields the objects by kind, with the account as "user". All the while it is `offline`."""
    with bot_api() as telegram, push_service() as push, offline(model.url, telegram.url, push.url):
        settings.NAVI_TELEGRAM_API_BASE = telegram.url
        settings.NAVI_PUBLIC_URL = "https://navi.test"
        settings.NAVI_PUSH_ALLOW_PRIVATE = True
        user = UserFactory(username=MARK, admin=True)
        browser = push.subscription()
        accounts.create_token(user=user, name=MARK)
        yield {
            "user": user,
            "browser": browser,
            "token": user.api_tokens.get(),
            "device": devices.subscribe(
                user=user, endpoint=browser["endpoint"], label=MARK, **browser["keys"]
            ),
            "connection": bots.connect(
                workspace=user.workspace, token=telegram.token, name=MARK
            ).connection,
            "grant": approvals.grant(
                workspace=user.workspace, tool="ssh_exec", scope=MARK, summary=MARK
            ),
            "rule": RuleFactory(
                workspace=user.workspace, name=MARK, event_type=f"{MARK}.never", position=0
            ),
            **_history(model, user),
            "note": notes.update(
                note=notes.add(workspace=user.workspace, text=f"{MARK}?", origin="outside"),
                text=MARK,
            ),
            "schedule": schedules.create(
                workspace=user.workspace, name=MARK, cron="0 8 29 2 *", action="notify"
            ),
            "expectation": expectations.create(
                workspace=user.workspace, name=MARK, every_seconds=86_400
            ),
            "channel": channels.create(
                user=user, kind="ntfy", name=MARK, config={"url": f"{push.url}/{MARK}"}
            ),
        }


def _history(model, user):
    """Events that finished, await an approval, failed and are held, and what they left."""
    acts.configure(user, reactions_enabled=True, instructions=MARK, dispatcher_instructions=MARK)
    target = TargetFactory(workspace=user.workspace, token_ref=MARK)

    def react(*answers):
        model.queue(*answers)
        return acts.react(target, {"text": MARK}, event_type=MARK)

    routed = route(task=MARK, session_key=MARK, understood=MARK)
    delivery = react(routed, call("notify", message=MARK), MARK)
    react(route(task=MARK), call("synapse_instructions", op="update", content=f"{MARK}!"))
    react(routed, Answer(MARK, status=401))
    backtest = lifecycle.create(
        workspace=user.workspace, rules=[{"name": MARK, "action": "ignore"}], limit=1
    )
    acts.work()
    digest = rulebook.create(
        workspace=user.workspace, name=MARK, action="notify", collect_cron="0 8 29 2 *"
    )
    assert react().reason == "collecting"
    rulebook.delete(rule=digest)
    acts.configure(user, daily_token_budget=0)
    assert react().status == "held"
    return {
        "target": target,
        "delivery": delivery,
        "session": delivery.session,
        "approval": user.workspace.approvals.get(),
        "notification": user.workspace.notifications.get(message=MARK),
        "version": user.workspace.instruction_versions.first(),
        "backtest": backtest,
        "batch": Batch.objects.get(workspace=user.workspace),
        "pin": pins.pin(delivery=delivery, action="react", session_key=MARK),
    }


@contextmanager
def undone():
    """Whatever the block writes is rolled back, so that each request meets the same objects."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
