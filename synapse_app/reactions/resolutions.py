"""Whether the alert behind a notification has resolved, which ends its escalation.

It is read from the stored events. So it holds even if the resolution is ignored by a rule, or
waits for the model.
"""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from sessions_app.models import Notification
from sessions_app.on_call import escalations
from synapse_app.models import Delivery


def has_resolved(notification: Notification) -> bool:
    """True if it tells of nothing but alerts, and the latest word on each is that it is over."""
    events = Delivery.objects.of(notification.workspace_id).select_related("target")
    events = events.defer(*Delivery.BULKY)
    run = notification.run
    cites = {"run": run} if run else {"notification": notification}
    replayed = events.filter(**{f"earlier_attempts__{name}": row for name, row in cites.items()})
    if causes := [e for e in (*events.filter(**cites), *replayed) if not e.is_follow_up]:
        return _are_over(causes, events)
    if not (run and run.session_id):
        return False
    # A follow-up or a member's question, in an alert's session. If the alert was over before that
    # began, the notification is about something else.
    alerts = [event for event in events.filter(session=run.session_id) if _same_alert(event)]
    return bool(alerts) and _are_over(alerts, events.filter(created_at__gte=run.created_at))


def note(event: Delivery) -> None:
    """If the event is a resolution, have the escalations that it may end checked now."""
    if (same := _same_alert(event)) and _is_resolution(event):
        told = Q(notification=OuterRef("notification"))
        told |= Q(session=OuterRef("notification__session"))
        waiting = escalations.open_in(event.workspace_id)
        escalations.look_again(waiting.filter(Exists(Delivery.objects.filter(same, told))))
        # An acknowledgement holds for one firing. Should the alert come back, it pages anew.
        taken = escalations.acknowledged_approvals(event.workspace_id).filter(resolved_at=None)
        if over := [notification.pk for notification in taken if has_resolved(notification)]:
            Notification.objects.filter(pk__in=over).update(resolved_at=timezone.now())


def _are_over(alerts: list[Delivery], events: QuerySet[Delivery]) -> bool:
    for same, alert in {_same_alert(alert): alert for alert in alerts}.items():
        latest = events.filter(same, pk__gte=alert.pk).order_by("id").last() if same else None
        if not (latest and _is_resolution(latest)):
            return False
    return True


def _same_alert(event: Delivery) -> Q | None:
    """Finds all events about this one's alert. None if it is about no alert."""
    if not _resolving_types(event):
        return None
    same = Q(target=event.target_id)
    if event.is_own:  # Its id is "expectation:", that one's id, a colon and the occasion.
        kind, timer, _ = event.event_id.split(":", 2)
        return same & Q(event_id__startswith=f"{kind}:{timer}:")
    if event.natural_key:
        return same & Q(natural_key=event.natural_key)
    return same & Q(event_id_digest=event.event_id_digest)


def _is_resolution(event: Delivery) -> bool:
    return event.event_type.casefold() in map(str.casefold, _resolving_types(event))


def _resolving_types(event: Delivery) -> tuple[str, ...]:
    return event.target.sender.resolving_types(event.event_type, event.target.options)
