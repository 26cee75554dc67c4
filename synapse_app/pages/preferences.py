"""The page of a workspace's settings, apart from the two documents."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from sessions_app.errors import Refusal
from sessions_app.models import DailyUsage
from sessions_app.pages.access import UserRequest, refusal_as_message, show_refusal
from sessions_app.pages.editing import EditForm
from synapse_app.clock import times
from synapse_app.limits import budget
from synapse_app.limits.costs import Amount
from synapse_app.models import UserSettings
from synapse_app.outbound import hub
from synapse_app.preferences import user_settings

NO_SOURCE = (
    "The Synapse options need SYNAPSE_SOURCE_URL and SYNAPSE_SOURCE_API_KEY on the server. "
    "Until they are set, every notification goes to the app."
)


def _is_available(push_target: str) -> bool:
    return push_target == UserSettings.PushTarget.APP or hub.source_ready()


class PushTargetSelect(forms.RadioSelect):
    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        option["attrs"]["disabled"] = not _is_available(value)
        return option


class SettingsForm(EditForm, forms.ModelForm[UserSettings]):
    push_target = forms.ChoiceField(
        label="Send notifications to",
        # A browser does not send a disabled choice, even the chosen one.
        required=False,
        widget=PushTargetSelect,
        choices={
            "app": "The app\nThe inbox, and devices with push enabled.",
            "app_synapse": "The app and Synapse\nBoth get each one.",
            "synapse": "Synapse\nThe app gets only what the hub cannot take.",
        },
    )
    completion_notify = forms.ChoiceField(
        label="Tell me that a reaction has ended",
        widget=forms.RadioSelect,
        choices={
            "always": "Always\nAfter every reaction.",
            "important": "When it matters\nOnly if the run had errors.",
            "never": "Never\nThe agent can still notify you itself.",
        },
    )
    when_busy = forms.ChoiceField(
        label="When an event's conversation is busy",
        widget=forms.RadioSelect,
        choices={
            "new_session": "Start a new session\nAt once, without the conversation's memory.",
            "queue": "Queue the event\nIt waits its turn in the same session. Best for chats.",
            "reconsider": (
                "Queue, and reconsider\nA run that awaits your approval reads the event and "
                "decides again. Best for alerts."
            ),
        },
    )
    time_zone = forms.CharField(
        required=False,
        widget=forms.TextInput({"list": "zones", "autocomplete": "off"}),
        help_text="Pages, schedules, quiet hours and the budget's midnight go by it.",
    )
    quiet_hours = forms.CharField(
        required=False,
        widget=forms.TextInput({"placeholder": "22:00-07:00"}),
        help_text=(
            "Meanwhile only an intervention reaches your devices and channels. The rest comes "
            "afterwards, as one message."
        ),
    )

    def __init__(self, data: Any, *, instance: UserSettings) -> None:
        initial = {"time_zone": instance.time_zone, "quiet_hours": instance.quiet_hours}
        super().__init__(data, instance=instance, initial=initial)
        if not instance.workspace.is_personal:
            del self.fields["quiet_hours"]
            self.fields[
                "time_zone"
            ].help_text = "Pages, schedules and the budget's midnight go by it."

    class Meta:
        model = UserSettings
        fields = [
            "reactions_enabled",
            "reaction_session_ttl_minutes",
            "when_busy",
            "push_target",
            "completion_notify",
            "daily_cost_budget",
            "daily_token_budget",
            "loop_limit_runs",
            "loop_window_minutes",
        ]
        labels = {
            "reactions_enabled": "React to events",
            "reaction_session_ttl_minutes": "Continuation window, in minutes",
            "daily_cost_budget": "Daily cost budget, in US dollars",
            "loop_limit_runs": "Loop limit, in runs",
            "loop_window_minutes": "Loop window, in minutes",
        }
        help_texts = {
            "reactions_enabled": "While this is off, events are recorded and discarded. "
            "You can replay them later.",
            "loop_window_minutes": "Past the limit, that conversation's events are held.",
        }

    def clean_push_target(self) -> str:
        stored = self.instance.push_target
        chosen = self.cleaned_data["push_target"] or stored
        if chosen != stored and not _is_available(chosen):
            raise forms.ValidationError("Synapse is not set up on this server.")
        return chosen


@login_required
def preferences(request: UserRequest) -> HttpResponse:
    workspace = request.workspace
    form = SettingsForm(request.POST or None, instance=user_settings.of(workspace))
    if form.is_valid():
        try:
            user_settings.update(workspace=workspace, editor=request.user, **form.changes)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, "The settings are saved.")
            return redirect("settings")
    stored = user_settings.of(workspace)
    today = workspace.daily_usage.filter(day=timezone.localdate()).first() or DailyUsage()
    context = {
        "form": form,
        "zones": times.zone_names(),
        "no_source": "" if hub.source_ready() else NO_SOURCE,
        "today": today,
        "allowance": budget.allowance(stored),
        "cost_today": Amount.of_day(today),
        "counted": Amount(
            today.unattended_tokens, today.unattended_unpriced_tokens, today.unattended_cost
        ),
        "cost_allowance": budget.cost_allowance(stored),
        "ceiling": stored.token_ceiling,
        "renews_at": budget.tomorrow(request.workspace),
    }
    return render(request, "settings/preferences.html", context, status=form.status)


@login_required
@require_POST
def adopt_zone(request: UserRequest) -> HttpResponse:
    workspace = request.workspace
    with refusal_as_message(request):
        user_settings.update(
            workspace=workspace, editor=request.user, time_zone=request.POST.get("time_zone", "")
        )
        messages.success(request, f"Your time zone is now {workspace.zone}.")
    back = request.POST.get("next", "")
    return redirect(back if back.startswith(reverse("home")) else "settings")


urlpatterns = [
    path("settings", preferences, name="settings"),
    path("settings/time-zone", adopt_zone, name="time-zone"),
]
