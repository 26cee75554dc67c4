"""What waits for the owner above the list: held events, and those that a model failed."""

from datetime import timedelta
from operator import attrgetter
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Max, QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from sessions_app.errors import Refusal
from sessions_app.models import Run, Workspace
from sessions_app.models.tries import ModelTry
from sessions_app.pages.access import UserRequest
from sessions_app.pages.workspaces import for_every_member, for_responders
from sessions_app.providers import outages, probes
from sessions_app.templatetags.ui import money
from synapse_app import replay
from synapse_app.limits import budget, holds
from synapse_app.models import Delivery, Expectation, Reason, UserSettings
from synapse_app.pages.activity import selection
from synapse_app.reactions import model_trouble
from synapse_app.reviews import marks

SLOW_AFTER = timedelta(seconds=10)


def context(request: UserRequest) -> dict[str, Any]:
    failures = [
        {"status": status, "reason": reason, "count": count}
        for reason, status in model_trouble.FAILURES.items()
        if (count := _undismissed(request).filter(status=status, reason=reason).count())
    ]
    switched_off = UserSettings.objects.of(request.workspace).filter(reactions_enabled=False)
    return {
        "outages": outages.current(),
        "slow_tries": _slow_tries(request.workspace),
        "missed": Expectation.objects.filter(
            workspace=request.workspace, is_active=True, state=Expectation.State.MISSED
        )[:5],
        "held": holds.counts(request.workspace),
        "to_review": marks.pending(request.workspace).count(),
        "failures": failures,
        "failure_count": sum(failure["count"] for failure in failures),
        "replayed_at_once": selection.AT_ONCE,
        "reactions_off": switched_off.exists(),
    }


@login_required
@require_safe
def banners(request: UserRequest) -> HttpResponse:
    return render(request, "activity/banners.html", context(request))


@for_responders
@login_required
@require_POST
def release(request: UserRequest, reason: str, *, discard: bool) -> HttpResponse:
    if reason not in holds.REASONS:
        raise Http404
    act, done = (holds.discard, "Discarded") if discard else (holds.resume, "Resumed")
    try:
        count = act(workspace=request.workspace, reason=reason)
        messages.success(request, f"{done} {selection.events(count)}.")
        if count and reason == Reason.BUDGET and not discard:
            current = UserSettings.objects.get(workspace=request.workspace)
            dollars = f" or {money(current.daily_cost_budget)}" if current.daily_cost_budget else ""
            left = f"{budget.tokens_left(current):,} tokens{dollars}"
            messages.info(request, f"{left} are left for today.")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect("activity")


@for_responders
@login_required
@require_POST
def replay_failures(request: UserRequest) -> HttpResponse:
    failed = _undismissed(request).filter(replay.MODEL_FAILURES).order_by("id")
    oldest = Delivery.objects.filter(pk__in=failed.values("pk")[: selection.AT_ONCE])
    selection.replay_and_tell(request, oldest)
    return redirect("activity")


@for_every_member
@login_required
@require_POST
def dismiss_failures(request: UserRequest) -> HttpResponse:
    failed = _undismissed(request).filter(replay.MODEL_FAILURES)
    if latest := failed.aggregate(latest=Max("id"))["latest"]:
        request.session[_dismissed(request)] = latest
        messages.info(
            request, "Dismissed. You can still select those events below, and replay them."
        )
    return redirect("activity")


@for_responders
@login_required
@require_POST
def try_model_now(request: UserRequest) -> HttpResponse:
    if outages.try_now():
        messages.info(request, "The next waiting event tries the model now.")
    else:
        probes.request(workspace=request.workspace)
        messages.info(request, "No event is waiting, so navi tests the model now.")
    return redirect("activity")


def _slow_tries(workspace: Workspace) -> list[ModelTry]:
    """The calls that have kept events waiting for a while, the oldest first."""
    now, tries = timezone.now(), []
    for rows in (Delivery.objects.of(workspace), Run.objects.of(workspace).filter(unattended=True)):
        # A lease keeps the due time ahead, which lets the index leave out the history.
        leased = rows.filter(due_at__gt=now, model_tries__isnull=False).exclude(holder="")
        tries += [row.slow_try for row in leased.only("holder", "model_tries")]
    slow = [each for each in tries if each and now - each.began_at > SLOW_AFTER]
    return sorted(slow, key=attrgetter("began_at"))


def _undismissed(request: UserRequest) -> QuerySet[Delivery]:
    up_to = request.session.get(_dismissed(request), 0)
    return Delivery.objects.of(request.workspace).filter(pk__gt=up_to)


def _dismissed(request: UserRequest) -> str:
    return f"model_failures_dismissed_up_to:{request.workspace.pk}"


urlpatterns = [
    path("activity/banners", banners, name="activity-banners"),
    path("activity/outage/try", try_model_now, name="outage-try"),
    path("activity/held/<slug:reason>/resume", release, {"discard": False}, name="held-resume"),
    path("activity/held/<slug:reason>/discard", release, {"discard": True}, name="held-discard"),
    path("activity/failures/replay", replay_failures, name="failures-replay"),
    path("activity/failures/dismiss", dismiss_failures, name="failures-dismiss"),
]
