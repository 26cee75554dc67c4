"""The state of each failing model, which all workers share.

After a few failures in a row, calls to a model are turned away unmade, and one at a time is let
through as a probe. The first that succeeds ends the outage, and wakes all that waited.

A model can also fail on what one workspace sends it. So a workspace is turned away only once its
own calls have failed, unless the provider has said that all would.
"""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

import structlog
from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone

from agents.llm import Model
from agents.llm.model_errors import Cause, ModelError
from agents.text import clip
from sessions_app import bulk, locks
from sessions_app.encryption import keyed_digest
from sessions_app.models import Job, Notification
from sessions_app.models.jobs import ModelOutage
from sessions_app.notifications import inbox
from sessions_app.providers import catalogue
from sessions_app.queue import jobs
from sessions_app.queue.wakeups import wake

log = structlog.get_logger()

FAILURES_IN_A_ROW = 3
LONGEST_PAUSE = 20
LONGEST_RETRY_AFTER = 60 * 60
# After this long, a probe that hangs or whose worker died no longer keeps the next one back.
TIME_TO_PARK = timedelta(seconds=3)
PROBE_LEASE = timedelta(seconds=25)
TELL_AFTER = timedelta(seconds=60)

# The models that may have a row. Calls to any other cost no query.
_suspected: set[str] = set()


_turned_away: dict[str, datetime] = {}
"""By model: when this process last refused a call."""
_seen_up: dict[str, float] = {}
"""By model: the latest time, on the monotonic clock, at which it is known to have worked."""


class ModelDown(ModelError):
    """The call was not made."""


def current() -> QuerySet[ModelOutage]:
    """Those known to last. With no event left to probe a model, nothing shows that it is down."""
    probed_since = timezone.now() - timedelta(seconds=settings.NAVI_MODEL_TIMEOUT)
    return ModelOutage.objects.filter(
        model__in=catalogue.models_in_use(), retry_at__gt=probed_since
    ).order_by("since")


def admit(model: Model, *, workspace_id: int) -> None:
    """Raises ModelDown, unless the model is up or this call is the next probe."""
    if model.name not in _suspected:
        return
    row, now = ModelOutage.objects.filter(model=model.name), timezone.now()
    outage = row.first()
    if outage is None:
        _clear(model.name)
    elif _keeps_out(outage, workspace_id) and not row.filter(retry_at__lte=now).update(
        retry_at=now + PROBE_LEASE
    ):
        _turned_away[model.name] = now
        raise ModelDown(f"The model {model.name} is down. {outage.cause}")


def note_failure(model: Model, error: ModelError, *, workspace_id: int, began: datetime) -> None:
    now = timezone.now()
    with locks.writing():
        outage, _ = ModelOutage.objects.select_for_update().get_or_create(
            model=model.name, defaults={"since": began, "last_failed_at": now}
        )
        if not outage.retry_at and began - outage.last_failed_at > TELL_AFTER:
            outage.failures, outage.since = 0, began  # the earlier ones were a passing fault
            outage.failures_by_workspace = {}
        outage.failures += 1
        outage.access_digest = _access_digest(model)
        outage.cause, outage.last_failed_at = error.cause.value, now
        outage.is_for_all |= bool(error.retry_after or error.permanent)
        # A hang costs so much time that one is enough.
        weight = FAILURES_IN_A_ROW if error.cause is Cause.TIMEOUT else 1
        counts, name = outage.failures_by_workspace, str(workspace_id)
        counts[name] = counts.get(name, 0) + weight
        if outage.is_for_all or sum(counts.values()) >= FAILURES_IN_A_ROW:
            pause = min(2 ** min(outage.failures - 1, 10), LONGEST_PAUSE)
            asked = min(error.retry_after or 0, LONGEST_RETRY_AFTER)
            outage.retry_at = now + timedelta(seconds=asked or pause)
        outage.save()
    _suspected.add(model.name)


def note_success(model: Model, *, asked_at: float) -> None:
    _seen_up[model.name] = max(asked_at, _seen_up.get(model.name, 0))
    if model.name in _suspected:
        _end(model.name)


def has_worked_since(model: Model, asked_at: float) -> bool:
    """A call that hung during an outage can time out long after the model is back."""
    return _seen_up.get(model.name, 0) > asked_at


def try_now() -> bool:
    """Let the next probe through at once, whatever the provider asked for. False if none waits."""
    is_awaited = any(rows.exists() for rows in _waiting())
    ModelOutage.objects.exclude(retry_at=None).update(retry_at=timezone.now())
    _wake_probe()
    return is_awaited


def watch() -> None:
    """A chore: it sends a probe when one is due, and tells the users."""
    suspected = set(_suspected)
    outages, now = _without_the_outdated(ModelOutage.objects.all()), timezone.now()
    for name in suspected - {outage.model for outage in outages}:
        _clear(name)
    _suspected.update(outage.model for outage in outages)
    # A row that was turned away just before the end was not waiting yet when all were woken.
    for name in _turned_away.keys() - {outage.model for outage in outages}:
        if now - _turned_away[name] > TIME_TO_PARK:
            del _turned_away[name]
            _wake_all()
    for outage in outages:
        if outage.retry_at and outage.retry_at <= now:
            _wake_probe()
        if outage.retry_at and now - outage.since > TELL_AFTER:
            _tell_those_waiting(outage)


def _keeps_out(outage: ModelOutage, workspace_id: int) -> bool:
    own_failures = outage.failures_by_workspace.get(str(workspace_id), 0)
    return bool(outage.retry_at) and (outage.is_for_all or own_failures >= FAILURES_IN_A_ROW)


def _without_the_outdated(outages: Iterable[ModelOutage]) -> list[ModelOutage]:
    """Ends each whose model, address or key is no longer the configured one."""
    lasting = []
    for outage in outages:
        model = catalogue.models_in_use().get(outage.model)
        if model and outage.access_digest == _access_digest(model):
            lasting.append(outage)
        else:
            _end(outage.model)
    return lasting


def _access_digest(model: Model) -> str:
    return keyed_digest("model", f"{model.api_base} {model.api_key}")


def _clear(name: str) -> None:
    """Its row is gone, so some worker has had an answer."""
    _suspected.discard(name)
    _seen_up[name] = time.monotonic()


def _end(name: str) -> None:
    with locks.writing():
        if not ModelOutage.objects.filter(model=name).delete()[0]:
            return
        inbox.settle_all(Notification.objects.filter(topic=_topic(name)))
    _wake_all()
    log.info("model.recovered", model=name)


def _waiting() -> Iterator[QuerySet[Job]]:
    for model, queue in jobs.queues().items():
        if queue.waiting_for_model:
            rows = model._default_manager.filter(queue.waiting_for_model)
            yield rows.filter(holder="", due_at__gt=timezone.now())


def _wake_probe() -> None:
    """The newest of the least tried, since the others may be just what the model fails on."""
    for rows in _waiting():
        likeliest = rows.order_by("retries", "-pk").values("pk")[:1]
        if rows.filter(pk__in=likeliest).update(due_at=F("created_at")):
            wake(rows.model)


def _wake_all() -> None:
    for rows in _waiting():
        # By their age, so that the backlog moves in the order in which it came.
        if bulk.update(rows, due_at=F("created_at")):
            wake(rows.model)


def _tell_those_waiting(outage: ModelOutage) -> None:
    owners = {
        pk for rows in _waiting() for pk in rows.values_list("workspace", flat=True).distinct()
    }
    for workspace_id in owners:
        inbox.tell_of_stuck_events(
            workspace_id=workspace_id,
            topic=_topic(outage.model),
            message=f"The model {outage.model} is down. {outage.cause}\n\n"
            "Your events wait, and go on by themselves when it is back.",
            link="/app/activity?status=waiting",
        )


def _topic(name: str) -> str:
    return clip(f"outage:{name}", 100)
