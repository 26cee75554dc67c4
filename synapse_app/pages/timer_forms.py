"""The forms of a schedule and of an expectation. `clock` does the checking."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django import forms

from sessions_app.models import Level, Workspace
from sessions_app.pages.access import offer
from sessions_app.pages.fields import MinutesField
from sessions_app.providers import catalogue
from synapse_app.clock import expectations, schedules
from synapse_app.models import Expectation, Schedule, Target, Timer
from synapse_app.pages.action_form import ActionForm
from synapse_app.targets import targets

CODE = {"spellcheck": "false", "autocapitalize": "off", "autocomplete": "off"}
PRESETS = {
    "Every hour": "0 * * * *",
    "Each morning": "0 8 * * *",
    "Weekday mornings": "0 8 * * 1-5",
    "Mondays": "0 9 * * 1",
    "Monthly": "0 9 1 * *",
}


class TimerForm(ActionForm):
    SHOWN_FOR = {"profile_id": ("route",), "session_key": ("route",), "level": ("notify",)}
    BLANKS = {"level": Level.INFO}

    name = forms.CharField(required=False)
    cron = forms.CharField(
        label="Cron line",
        required=False,
        widget=forms.TextInput(CODE | {"placeholder": "0 8 * * 1-5"}),
        help_text="Minute, hour, day, month and weekday, in your time zone.",
    )
    action = forms.ChoiceField(
        widget=forms.RadioSelect,
        choices={
            "route": "Start a reaction\nThe agent gets the task.",
            "notify": "Notify me\nNo model is called.",
        },
    )
    task = forms.CharField(
        label="Task or message", required=False, widget=forms.Textarea({"rows": 3})
    )
    profile_id = forms.ChoiceField(label="Profile", required=False)
    session_key = forms.CharField(
        label="Conversation key",
        required=False,
        widget=forms.TextInput(CODE),
        help_text="With a key, each firing can go on in the session of the one before.",
    )
    level = forms.ChoiceField(choices=Level.choices)
    is_active = forms.BooleanField(label="Switched on", required=False)

    def __init__(
        self, data: Any, *, timer: Timer, initial: Mapping[str, Any] | None = None
    ) -> None:
        stored = {name: getattr(timer, name) for name in self.base_fields}
        super().__init__(data, initial=stored | dict(initial or {}))
        self.timer, self.is_stored = timer, timer.pk is not None
        profiles = {profile.id: profile.name for profile in catalogue.reachable(timer.workspace)}
        profiles = {"": "Default"} | profiles
        profiles.setdefault(timer.profile_id, f"{timer.profile_id} (not available)")
        offer(self, "profile_id", profiles.items())


class ScheduleForm(TimerForm):
    timer: Schedule

    at = forms.CharField(
        label="Or once, at",
        required=False,
        empty_value=None,
        widget=forms.TextInput({"type": "datetime-local"}),
    )

    def __init__(
        self, data: Any, *, timer: Schedule, initial: Mapping[str, Any] | None = None
    ) -> None:
        at = f"{timer.workspace.local(timer.at):%Y-%m-%dT%H:%M}" if timer.at else ""
        super().__init__(data, timer=timer, initial={"at": at})

    def save(self) -> None:
        if self.timer.pk:
            schedules.update(schedule=self.timer, **self.changes)
        else:
            schedules.create(workspace=self.timer.workspace, **self.cleaned_data)


class ExpectationForm(TimerForm):
    timer: Expectation

    target_id = forms.TypedChoiceField(
        label="Target", required=False, coerce=UUID, empty_value=None
    )
    event_type = forms.CharField(
        required=False, widget=forms.TextInput(CODE), help_text="A pattern such as backup.*"
    )
    condition = forms.CharField(
        required=False, widget=forms.TextInput(CODE), help_text="Optional JMESPath, as in a rule."
    )
    every_seconds = MinutesField(
        label="It comes every so many minutes", required=False, min_value=1, max_value=10**6
    )
    grace_seconds = MinutesField(label="Minutes of grace", min_value=0, max_value=10**6)

    def __init__(self, data: Any, **options: Any) -> None:
        super().__init__(data, **options)
        self.fields["cron"].label = "Or by each time of this cron line"
        offer(self, "target_id", target_choices(self.timer.workspace, self.timer.target))

    def save(self) -> None:
        if self.timer.pk:
            expectations.update(expectation=self.timer, **self.cleaned_data)
        else:
            expectations.create(workspace=self.timer.workspace, **self.cleaned_data)


def target_choices(workspace: Workspace, chosen: Target | None) -> list[tuple[Any, str]]:
    own = {target.pk: str(target) for target in targets.owned_by(workspace).order_by("token_ref")}
    if chosen:
        own.setdefault(chosen.pk, f"{chosen} (deleted)")
    return [("", "Any"), *own.items()]
