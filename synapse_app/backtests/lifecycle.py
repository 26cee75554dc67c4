"""Making a backtest, starting it, cancelling it and saving its draft."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agents.text import clip, storable
from sessions_app import locks
from sessions_app.errors import Conflict, Refusal
from sessions_app.live import stream
from sessions_app.models import Approval, User, Workspace
from sessions_app.queue import leases
from sessions_app.queue.wakeups import wake
from synapse_app import instructions
from synapse_app.backtests import notes, pins
from synapse_app.models import Backtest, BacktestCase, Doc
from synapse_app.preferences import user_settings
from synapse_app.routing import preview, rulebook

DEFAULT_LIMIT = 50
MAX_LIMIT = 500
MAX_ACTIVE = 5
KEPT = 50

VERSION_FIELDS = [f"{doc.field}_version" for doc in Doc]

_LONGEST_LABEL = 200


def create(
    *,
    workspace: Workspace,
    rules: Sequence[Mapping[str, Any]] | None = None,
    limit: int = DEFAULT_LIMIT,
    estimate_only: bool = False,
    reason: str = "",
    approval: Approval | None = None,
    **documents: Any,
) -> Backtest:
    """Whatever is None or not given is tried as it is saved.

    `documents` are named as for `user_settings.update`: the two texts and their versions.
    """
    if not 0 <= limit <= MAX_LIMIT:
        raise Refusal(f"A backtest takes from 0 to {MAX_LIMIT} recent events.", field="limit")
    saved = user_settings.of(workspace)
    baseline = {name: getattr(saved, name) for name in [*(d.field for d in Doc), *VERSION_FIELDS]}
    draft: dict[str, Any] = {
        doc.field: instructions.clean(doc, text)
        for doc in Doc
        if (text := documents.get(doc.field)) is not None
    }
    if not settings.NAVI_MODEL and baseline | draft != baseline:
        raise Conflict(
            "Trying instructions needs a model: set NAVI_MODEL and restart.", code="no_model"
        )
    baseline["rules"] = [rulebook.as_data(rule) for rule in workspace.rules.all()]
    if rules is not None:
        draft["rules"] = [
            rulebook.as_data(r) for r in rulebook.draft_all(workspace=workspace, rules=rules)
        ]
    based_on = {
        name: baseline[name] if documents.get(name) is None else documents[name]
        for name in VERSION_FIELDS
    }
    cases = _cases(workspace, limit)
    with locks.named(workspace.pk, "backtests"):
        if approval is None:
            _check_room(workspace)
        _forget_old(workspace)
        backtest = Backtest.objects.create(
            workspace=workspace,
            due_at=timezone.now(),
            confirmed=not estimate_only,
            approval=approval,
            limit=limit,
            reason=clip(storable(reason).strip(), instructions.MAX_REASON_LENGTH),
            total=len(cases),
            based_on=based_on,
            draft=draft,
            baseline=baseline,
        )
        for case in cases:
            case.backtest = backtest
        BacktestCase.objects.bulk_create(cases)
        notes.announce(backtest)
        wake(Backtest)
    return backtest


@transaction.atomic
def start(*, backtest: Backtest) -> None:
    """Accept the estimate. Starting what has already started changes nothing."""
    row = Backtest.objects.filter(pk=backtest.pk)
    row.exclude(status__in=Backtest.ENDED).update(confirmed=True)
    row.filter(status=Backtest.Status.ESTIMATED).update(
        status=Backtest.Status.RUNNING, due_at=timezone.now()
    )
    backtest.refresh_from_db()
    if backtest.status in (Backtest.Status.CANCELLED, Backtest.Status.FAILED):
        raise Conflict("This backtest has ended. Make a new one from its draft.", code="ended")
    notes.announce(backtest)
    wake(Backtest)


@transaction.atomic
def cancel(*, backtest: Backtest) -> None:
    """What it has found so far stays, and so does its draft."""
    unended = Backtest.objects.filter(pk=backtest.pk).exclude(status__in=Backtest.ENDED)
    unended.update(
        status=Backtest.Status.CANCELLED, detail="", ended_at=timezone.now(), **leases.revoked()
    )
    backtest.refresh_from_db()
    notes.announce(backtest)


@transaction.atomic
def save_draft(*, backtest: Backtest, by: User, overwrite: bool = False) -> None:
    """Put the draft in force: all of it, or none if a part is stale and `overwrite` is not set."""
    workspace, baseline = backtest.workspace, backtest.baseline
    if backtest.approval_id:
        raise Conflict("This draft is navi's. Answer its approval instead.", code="proposal")
    # A part that the draft left as it was must not undo a later edit.
    changed = backtest.edits
    if (rules := changed.pop("rules", None)) is not None:
        rulebook.replace(
            workspace=workspace, rules=rules, based_on=None if overwrite else baseline["rules"]
        )
    versions = {} if overwrite else backtest.based_on
    user_settings.update(
        workspace=workspace, editor=by, reason=backtest.reason, **changed | versions
    )
    backtest.saved_at = timezone.now()
    backtest.save(update_fields=["saved_at"])
    stream.changed(workspace.pk, "backtests")


def _check_room(workspace: Workspace) -> None:
    active = Backtest.objects.filter(workspace=workspace, status__in=Backtest.ACTIVE, approval=None)
    if active.count() >= MAX_ACTIVE:
        raise Conflict(
            f"{MAX_ACTIVE} backtests are under way, which is the limit. Wait, or cancel one.",
            code="too_many_backtests",
        )


def _forget_old(workspace: Workspace) -> None:
    own = Backtest.objects.filter(workspace=workspace)
    old = own.order_by("-id").values("pk")[KEPT - 1 :]
    own.filter(pk__in=old).exclude(status__in=Backtest.ACTIVE).only("pk").delete()


def _cases(workspace: Workspace, limit: int) -> list[BacktestCase]:
    """Oldest first, so that the dispatcher meets each conversation as it did at the time."""
    events = preview.recent_events(workspace).only("event_id", "event_type", "created_at")[:limit]
    recent = {event.pk: _case(event.event_id, event.event_type, event.pk) for event in events}
    dated = [(event.created_at, recent[event.pk]) for event in reversed(events)]
    for pin in workspace.pins.defer("envelope_json", "natural_key"):
        case = recent.get(pin.delivery_id or 0)
        if case is None:
            case = _case(pin.event_id, pin.event_type, pin.delivery_id, is_recent=False)
            dated.append((pin.received_at, case))
        case.pin = pin
        case.expected = {name: getattr(pin, name) for name in pins.EXPECTATION}
    return [case for _, case in sorted(dated, key=lambda entry: entry[0])]


def _case(
    event_id: str, event_type: str, delivery_id: int | None, *, is_recent: bool = True
) -> BacktestCase:
    return BacktestCase(
        delivery_id=delivery_id,
        event_id=clip(event_id, _LONGEST_LABEL),
        event_type=clip(event_type, _LONGEST_LABEL),
        is_recent=is_recent,
    )
