"""The steps from a new account to its first reaction."""

from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from sessions_app.errors import Refusal
from sessions_app.models import Probe, Workspace
from sessions_app.pages.access import UserRequest, show_refusal, status_of_page
from sessions_app.providers import probes
from synapse_app.inbound import samples
from synapse_app.models import Delivery, Reason, Status
from synapse_app.preferences import starters, user_settings
from synapse_app.targets import targets

EVENTS_LOOKED_AT = 20
HOSTED_MODEL = "NAVI_MODEL=anthropic/claude-haiku-4-5\nNAVI_MODEL_API_KEY=your-key"
OLLAMA_MODEL = (
    "NAVI_MODEL=ollama_chat/qwen3:8b\n"
    "NAVI_MODEL_API_BASE=http://localhost:11434\n"
    "NAVI_MODEL_CONTEXT=16384"
)


class StarterForm(forms.Form):
    starters = forms.MultipleChoiceField(
        label="What will you send to navi?",
        choices=[(key, f"{s.name}\n{s.summary}") for key, s in starters.STARTERS.items()],
        initial=["everyday"],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one, or write your own."},
    )


@login_required
def home(request: UserRequest) -> HttpResponse:
    # The checklist leads an owner up to such an event.
    is_setting_up = request.membership.is_owner and not _let_in(request.workspace).exists()
    return redirect("checklist" if is_setting_up else "activity")


@login_required
def checklist(request: UserRequest) -> HttpResponse:
    form = StarterForm(request.POST or None)
    if form.is_valid():
        chosen = [starters.STARTERS[key] for key in form.cleaned_data["starters"]]
        try:
            starters.adopt(workspace=request.workspace, by=request.user, starters=chosen)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            return redirect("checklist")
    return _page(request, form)


@login_required
def model_test(request: UserRequest) -> HttpResponse:
    """POST starts a test. GET has no content until the test has ended."""
    if request.method == "POST":
        probes.request(workspace=request.workspace)
    elif Probe.objects.of(request.workspace).filter(due_at__isnull=False).exists():
        return HttpResponse(status=204)
    return redirect("checklist")


@login_required
@require_POST
def switch_on(request: UserRequest) -> HttpResponse:
    user_settings.update(workspace=request.workspace, editor=request.user, reactions_enabled=True)
    return redirect("checklist")


def _let_in(workspace: Workspace) -> QuerySet[Delivery]:
    """The user's events, without those that came while reactions were off."""
    events = Delivery.objects.filter(workspace=workspace).exclude(reason=Reason.REACTIONS_DISABLED)
    if user_settings.of(workspace).reactions_enabled:
        return events
    return events.exclude(status=Status.ACCEPTED)  # a worker is about to discard them


def _page(request: UserRequest, form: StarterForm) -> HttpResponse:
    current = user_settings.of(request.workspace)
    probe = Probe.objects.of(request.workspace).last()
    target = (
        targets.owned_by(request.workspace).filter(is_active=True).order_by("is_bot", "-created_at")
    )
    events = Delivery.objects.of(request.workspace).select_related("target").defer("body")
    lately = events.order_by("-id")[:EVENTS_LOOKED_AT]
    from_sender = next(filter(samples.is_from_a_sender, lately.iterator(1)), None)
    done = {
        "model": bool(settings.NAVI_MODEL and probe and probes.vouches(probe)),
        "target": target.exists(),
        "instructions": bool(current.instructions.strip()),
        "reactions": current.reactions_enabled,
        "event": _let_in(request.workspace).exists(),
        "phone": request.user.channels.filter(is_confirmed=True).exists()
        or request.user.push_subscriptions.exists(),
    }
    context = {
        "done": done,
        "done_count": sum(done.values()),
        "next_step": next((step for step in done if not done[step]), None),
        "model": settings.NAVI_MODEL,
        "hosted_model": HOSTED_MODEL,
        "ollama_model": OLLAMA_MODEL,
        "is_cluster": bool(settings.REDIS_URL),
        "probe": probe,
        "target": target.first(),
        "form": form,
        "latest": from_sender or lately.first(),
        "sender_is_heard": from_sender is not None,
    }
    return render(request, "checklist/page.html", context, status=status_of_page(request, form))


urlpatterns = [
    path("", home, name="home"),
    path("start", checklist, name="checklist"),
    path("start/model", model_test, name="model-test"),
    path("start/reactions", switch_on, name="reactions-on"),
]
