"""The approvals page: what navi wants to do, and the owner's answer."""

import hashlib

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from agents.text import clip, unix_newlines
from agents.tools import Arguments
from sessions_app.consent import approvals, previews
from sessions_app.consent.conditions import Condition
from sessions_app.errors import Refusal
from sessions_app.models import Approval
from sessions_app.pages.access import UserRequest, refusal_as_message, status_of
from sessions_app.pages.workspaces import for_responders

PAGE_SIZE = 25


@login_required
@require_safe
def pending(request: UserRequest) -> HttpResponse:
    # Oldest first, so that a new card never slides under a finger that is about to tap.
    waiting = _own(request).filter(status=Approval.Status.PENDING).order_by("id")
    shown = approvals.with_events(waiting[:PAGE_SIZE])
    state = repr(
        [
            (each.pk, each.note, each.is_reconsidered, getattr(each, "newer_events", 0))
            for each in shown
        ]
    )
    version = hashlib.sha256(state.encode()).hexdigest()[:16]
    if request.htmx and request.GET.get("seen") == version:
        return HttpResponse(status=204)
    context = {"approvals": shown, "version": version, "is_full": len(shown) == PAGE_SIZE}
    template = "approvals/pending.html" if request.htmx else "approvals/page.html"
    return render(request, template, context)


@login_required
@require_safe
def answered(request: UserRequest) -> HttpResponse:
    closed = _own(request).exclude(status=Approval.Status.PENDING).order_by("-decided_at", "-id")
    page = Paginator(closed, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "approvals/answered.html", {"page": page})


@for_responders
@login_required
@require_POST
def decide(request: UserRequest, pk: int) -> HttpResponse:
    approval = get_object_or_404(_own(request), pk=pk)
    decision = request.POST.get("decision", "")
    if decision not in approvals.Decision.values:
        return HttpResponseBadRequest()
    try:
        approvals.decide(
            approval=approval,
            decision=decision,
            by=request.membership,
            via=Approval.Via.APP,
            # The agent hears it only with a refusal.
            comment=request.POST.get("comment", "") if decision == approvals.Decision.DENY else "",
            arguments=None if decision == approvals.Decision.DENY else _edits(request, approval),
        )
    except Refusal as refusal:
        context = {"approval": approval, "refusal": refusal}
        return render(request, "approvals/card.html", context, status=status_of(refusal))
    response = render(request, "approvals/card.html", {"approval": approval})
    message = f"{approval.get_status_display()}: {clip(approval.summary, 80)}"
    return trigger_client_event(response, "toast", {"message": message, "level": "success"})


def _edits(request: UserRequest, approval: Approval) -> Arguments | None:
    """A browser sends a draft's text back with line breaks of its own, even if it is untouched."""
    if not (approval.is_draft and "text" in request.POST):
        return None
    typed = unix_newlines(request.POST["text"])
    return None if typed == unix_newlines(approval.arguments["text"]) else {"text": typed}


@for_responders
@login_required
def narrow(request: UserRequest, pk: int) -> HttpResponse:
    """Always allow, with some of the call's arguments fixed."""
    approval = get_object_or_404(_own(request), pk=pk)
    sent = request.POST or request.GET
    fixed = [name for name in approval.arguments if not sent or name in sent.getlist("fixed")]
    if request.method == "POST":
        with refusal_as_message(request):
            approvals.decide(
                approval=approval,
                decision=approvals.Decision.ALWAYS,
                by=request.membership,
                via=Approval.Via.APP,
                fixed=fixed,
            )
            messages.success(request, f"Allowed: {clip(approval.summary, 80)}")
        return redirect("approvals")
    condition = Condition.fixing(fixed, of=approval.arguments)
    context = {
        "approval": approval,
        "fixed": fixed,
        "past_calls": previews.of_condition(approval=approval, condition=condition),
    }
    return render(
        request, "approvals/past_calls.html" if request.htmx else "approvals/narrow.html", context
    )


def _own(request: UserRequest) -> QuerySet[Approval]:
    return approvals.with_newer_events(
        request.workspace.approvals.select_related(
            "session", "call__message", "connection", "decided_by"
        )
    )


urlpatterns = [
    path("approvals", pending, name="approvals"),
    path("approvals/answered", answered, name="approvals-answered"),
    path("approvals/<int:pk>", decide, name="approval-decide"),
    path("approvals/<int:pk>/narrow", narrow, name="approval-narrow"),
]
