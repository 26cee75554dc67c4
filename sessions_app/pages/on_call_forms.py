"""The forms of the rota and of an override. `on_call` does the checking."""

from typing import Any

from django import forms

from sessions_app.models import Membership, Rota
from sessions_app.on_call import rota
from sessions_app.on_call.shifts import Roster
from sessions_app.pages.access import offer
from sessions_app.pages.editing import EditForm
from sessions_app.pages.fields import MinutesField

CODE = {"spellcheck": "false", "autocapitalize": "off", "autocomplete": "off"}
FEWEST_STEPS_SHOWN = 3


class RotaForm(EditForm, forms.Form):
    rota = forms.CharField(
        label="Who takes turns", required=False, widget=forms.Textarea(CODE | {"rows": 4})
    )
    handover = forms.CharField(
        required=False,
        widget=forms.TextInput(CODE),
        help_text="A cron line, such as 0 9 * * 1 for Mondays at 09:00. Empty is never.",
    )

    def __init__(self, data: Any, *, roster: Roster) -> None:
        stored = rota.describe(roster)
        initial = {"rota": "\n".join(stored["rota"]), "handover": stored["handover"]}
        for n, step in enumerate(stored["escalation"]):
            initial |= {f"wait_{n}": step["after_seconds"], f"to_{n}": step["to"]}
        super().__init__(data, initial=initial)
        self.workspace = roster.workspace
        self.steps_shown = max(len(stored["escalation"]) + 1, FEWEST_STEPS_SHOWN)
        names = [person.username for person in roster.responders.values()]
        self.fields[
            "rota"
        ].help_text = (
            f"One name on each line, and the first is on call now. Choose from: {', '.join(names)}."
        )
        whom = {"": "Nobody", Rota.NEXT: "The next in the rota", Rota.EVERYONE: "Everyone"}
        whom |= {name: name for name in names if name not in whom}
        for n in range(rota.MOST_STEPS):
            self.fields[f"wait_{n}"] = MinutesField(
                label=f"Step {n + 1}: after (minutes)",
                required=False,
                min_value=rota.SHORTEST_WAIT // 60,
                max_value=rota.LONGEST_WAIT // 60,
            )
            self.fields[f"to_{n}"] = forms.ChoiceField(
                label=f"Step {n + 1}: wake", required=False, choices=whom
            )

    @property
    def steps(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"wait_{n}"], self[f"to_{n}"]) for n in range(rota.MOST_STEPS)]

    @property
    def first_steps(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return self.steps[: self.steps_shown]

    @property
    def more_steps(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return self.steps[self.steps_shown :]

    def clean(self) -> None:
        for wait, to in self.steps:
            if self.cleaned_data.get(to.name) and self.cleaned_data.get(wait.name, 0) is None:
                self.add_error(wait.name, "Say how long this step waits.")

    def save(self) -> None:
        typed = self.cleaned_data
        rota.configure(
            workspace=self.workspace,
            rota=typed["rota"].replace(",", " ").split(),
            handover=typed["handover"],
            escalation=[
                {"after_seconds": typed[wait.name], "to": typed[to.name]}
                for wait, to in self.steps
                if typed[to.name]
            ],
        )


class OverrideForm(forms.Form):
    username = forms.ChoiceField(label="Who")
    starts_at = forms.DateTimeField(
        label="From",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
        help_text="Empty is now.",
    )
    ends_at = forms.DateTimeField(
        label="Until", widget=forms.DateTimeInput({"type": "datetime-local"})
    )

    def __init__(self, data: Any, *, roster: Roster, by: Membership) -> None:
        super().__init__(data, initial={"username": by.user.username})
        people = roster.responders.values() if by.is_owner else [by.user]
        offer(self, "username", [(person.username, person.username) for person in people])
