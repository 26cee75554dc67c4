"""A delivery's receipt, and what its owner can do from there."""

import json
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe
from django.views.decorators.vary import vary_on_headers

from agents.prompt.excerpt import excerpt
from sessions_app.errors import Refusal
from sessions_app.pages.access import UserRequest
from sessions_app.pages.workspaces import follows_a_move, for_responders
from synapse_app import replay
from synapse_app.limits import holds
from synapse_app.models import Attempt, Delivery, Pin
from synapse_app.pages.activity import story
from synapse_app.pages.activity.filters import Filters

ENVELOPE_SHOWN = 20_000


@login_required
@require_safe
@vary_on_headers("HX-Request")
@follows_a_move(Delivery)
def receipt(request: UserRequest, pk: int) -> HttpResponse:
    delivery = get_object_or_404(
        story.with_related(_owned(request)).select_related("target", "review__answered_by"), pk=pk
    )
    latest, *earlier = story.of(delivery)
    context = {
        "delivery": delivery,
        "list_query": Filters(request.GET).query,
        "story": latest,
        "files": delivery.files.all() if delivery.file_count else (),
        "files_left_out": delivery.files_left_out,
        "earlier": earlier,
        "total": story.total([latest, *earlier]),
        "answer": story.answer(latest.run),
        "next_try": story.next_try(delivery),
        "siblings": story.siblings(delivery),
        "run_mates": holds.run_mates(delivery),
        "review": getattr(delivery, "review", None),
        "is_pinned": Pin.objects.filter(delivery=delivery).exists,
        "can_go_on": replay.can_go_on(delivery),
        "tools_ran": delivery.has_ended and replay.tools_ran(delivery),
    }
    if request.htmx:
        return render(request, "activity/receipt_live.html", context)
    return render(request, "activity/receipt.html", context | _shown_envelope(delivery))


@login_required
@require_safe
def envelope(request: UserRequest, pk: int) -> HttpResponse:
    delivery = get_object_or_404(_owned(request), pk=pk)
    disposition = content_disposition_header(as_attachment=True, filename=f"event-{pk}.json")
    return HttpResponse(
        delivery.envelope_json,
        content_type="application/json",
        headers={"Content-Disposition": disposition},
    )


@for_responders
@login_required
@require_POST
def replay_one(request: UserRequest, pk: int) -> HttpResponse:
    delivery = get_object_or_404(_owned(request), pk=pk)
    # A second click, or a stale tab, must not replay the replay.
    if request.POST.get("attempt") != str(delivery.attempt):
        messages.error(request, "The delivery has been replayed since this page showed it.")
        return _back_to(request, delivery)
    try:
        replay.replay(
            by=request.user,
            delivery=delivery,
            from_start="from_start" in request.POST,
            confirm="confirm" in request.POST,
        )
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return _back_to(request, delivery)


@for_responders
@login_required
@require_POST
def release_one(request: UserRequest, pk: int, *, discard: bool) -> HttpResponse:
    delivery = get_object_or_404(_owned(request), pk=pk)
    act = holds.discard if discard else holds.resume
    try:
        if not act(workspace=request.workspace, only=delivery, confirm="confirm" in request.POST):
            messages.error(request, "The event is no longer held.")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return _back_to(request, delivery)


@login_required
@require_safe
def of_notification(request: UserRequest, pk: int) -> HttpResponse:
    """Where a notification leads once its session has been deleted."""
    run_id = get_object_or_404(request.workspace.notifications, pk=pk).run_id
    if run_id:
        replayed = Attempt.objects.filter(run=run_id).values("delivery")
        for handled in (Q(run=run_id), Q(pk__in=replayed)):
            if delivery := _owned(request).filter(handled).last():
                return redirect(delivery)
    messages.info(request, "The session that this notification came from has been deleted.")
    return redirect("notifications")


def _back_to(request: UserRequest, delivery: Delivery) -> HttpResponse:
    """A receipt's address carries the filters of the list that it was opened from."""
    return redirect(delivery.get_absolute_url() + Filters(request.GET).query)


def _owned(request: UserRequest) -> QuerySet[Delivery]:
    return Delivery.objects.of(request.workspace).defer(*Delivery.BULKY)


def _shown_envelope(delivery: Delivery) -> dict[str, Any]:
    shown = json.loads(excerpt(delivery.envelope, ENVELOPE_SHOWN))
    return {
        "mail": delivery.target.sender.mail(delivery.envelope),
        "envelope": shown,
        "envelope_is_cut": shown != delivery.envelope,
        "envelope_bytes": len(delivery.envelope_json.encode()),
    }


urlpatterns = [
    path("activity/<int:pk>", receipt, name="receipt"),
    path("notifications/<int:pk>/receipt", of_notification, name="notification-receipt"),
    path("activity/<int:pk>/envelope.json", envelope, name="receipt-envelope"),
    path("activity/<int:pk>/replay", replay_one, name="receipt-replay"),
    path("activity/<int:pk>/resume", release_one, {"discard": False}, name="receipt-resume"),
    path("activity/<int:pk>/discard", release_one, {"discard": True}, name="receipt-discard"),
]
