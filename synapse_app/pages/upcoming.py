"""All that is coming: schedules, follow-ups, expected events, and events being collected."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from sessions_app.errors import Refusal
from sessions_app.pages.access import UserRequest, refusal_as_message, show_refusal
from sessions_app.pages.workspaces import for_responders
from synapse_app.clock import batches, expectations, schedules, timers
from synapse_app.models import Batch, Delivery, Expectation, Schedule
from synapse_app.pages.timer_forms import PRESETS, ExpectationForm, ScheduleForm
from synapse_app.preferences import user_settings

KINDS: dict[str, Any] = {"schedules": Schedule, "expectations": Expectation}
_LAST = ("last_delivery__envelope_json", "last_delivery__body")


@login_required
@require_safe
def upcoming(request: UserRequest) -> HttpResponse:
    def own(model: Any, time: str) -> Any:
        rows = model.objects.of(request.workspace).select_related("workspace", "last_delivery")
        return rows.defer(*_LAST).order_by(F(time).asc(nulls_last=True), "id")

    context = {
        "schedules": [(each, schedules.in_words(each)) for each in own(Schedule, "next_at")],
        "expectations": [
            (each, expectations.in_words(each)) for each in own(Expectation, "deadline")
        ],
        "batches": Batch.objects.of(request.workspace).filter(is_open=True).order_by("release_at"),
        "reactions_off": not user_settings.of(request.workspace).reactions_enabled,
    }
    return render(request, "upcoming/list.html" if request.htmx else "upcoming/page.html", context)


@login_required
def edit(request: UserRequest, kind: str, pk: int | None = None) -> HttpResponse:
    timer = _own(request, kind, pk) if pk else KINDS[kind](workspace=request.workspace)
    form_class = ScheduleForm if kind == "schedules" else ExpectationForm
    form = form_class(request.POST or None, timer=timer, initial={} if pk else _from_event(request))
    if form.is_valid():
        try:
            form.save()
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, "Saved.")
            return redirect("upcoming")
    context = {"form": form, "timer": timer, "kind": kind, "presets": PRESETS}
    return render(request, "upcoming/timer.html", context, status=form.status)


@login_required
@require_safe
def show_times(request: UserRequest) -> HttpResponse:
    """The cron line or the time that is being typed, in words."""
    cron, at = (request.GET.get(name, "").strip() for name in ("cron", "at"))
    context: dict[str, Any] = {}
    if cron or at:
        try:
            schedule = schedules.draft(
                workspace=request.workspace, name="draft", cron=cron, at=at or None
            )
            context = {"words": schedules.in_words(schedule), "times": schedules.coming(schedule)}
        except Refusal as refusal:
            context = {"refusal": refusal}
    return render(request, "upcoming/times.html", context)


@login_required
@require_POST
def switch(request: UserRequest, kind: str, pk: int) -> HttpResponse:
    timer, is_active = _own(request, kind, pk), request.POST.get("is_active") == "true"
    with refusal_as_message(request):
        if kind == "schedules":
            schedules.update(schedule=timer, is_active=is_active)
        else:
            expectations.update(expectation=timer, is_active=is_active)
    return redirect("upcoming")


@for_responders
@login_required
@require_POST
def run_now(request: UserRequest, pk: int) -> HttpResponse:
    with refusal_as_message(request):
        return redirect(schedules.run_now(schedule=_own(request, "schedules", pk)))
    return redirect("upcoming")


@login_required
@require_POST
def delete(request: UserRequest, kind: str, pk: int) -> HttpResponse:
    timer = _own(request, kind, pk)
    timers.delete(timer=timer)
    messages.success(request, f"Deleted “{timer}”.")
    return redirect("upcoming")


@for_responders
@login_required
@require_POST
def release(request: UserRequest, pk: int) -> HttpResponse:
    batch = get_object_or_404(Batch, workspace=request.workspace, pk=pk)
    with refusal_as_message(request):
        batches.release(batch=batch)
        messages.success(request, f"Released the events of “{batch}”.")
    return redirect("upcoming")


def _own(request: UserRequest, kind: str, pk: int) -> Any:
    return get_object_or_404(KINDS[kind], workspace=request.workspace, pk=pk)


def _from_event(request: UserRequest) -> dict[str, Any]:
    if not (pk := request.GET.get("delivery", "")):
        return {}
    own = Delivery.objects.of(request.workspace).defer(*Delivery.BULKY)
    return expectations.suggested_by(get_object_or_404(own, pk=int(pk) if pk.isdecimal() else 0))


urlpatterns = [
    path("upcoming", upcoming, name="upcoming"),
    path("upcoming/times", show_times, name="upcoming-times"),
    path("upcoming/schedules/<int:pk>/run", run_now, name="schedules-run"),
    path("upcoming/batches/<int:pk>/release", release, name="batch-release"),
    *(
        path(f"upcoming/{kind}/{route}", view, {"kind": kind}, name=f"{kind}-{name}")
        for kind in KINDS
        for route, view, name in (
            ("new", edit, "new"),
            ("<int:pk>", edit, "edit"),
            ("<int:pk>/switch", switch, "switch"),
            ("<int:pk>/delete", delete, "delete"),
        )
    ),
]
