"""The list of rules, and the form that shows what a rule would do while it is written."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from sessions_app.errors import Refusal
from sessions_app.models import Level, Workspace
from sessions_app.pages.access import UserRequest, offer, show_refusal
from sessions_app.providers import catalogue
from synapse_app.backtests import lifecycle
from synapse_app.models import Backtest, Delivery, Rule
from synapse_app.pages.action_form import ActionForm
from synapse_app.pages.target_forms import WHEN_BUSY
from synapse_app.pages.timer_forms import CODE, target_choices
from synapse_app.reviews import offered_rules
from synapse_app.routing import preview, rule_from_event, rulebook, suggested_rules

ACTIONS = [
    (Rule.Action.IGNORE, "Ignore\nKeep the event, and do nothing."),
    (Rule.Action.NOTIFY, "Notify\nSend me a message. No model is called."),
    (Rule.Action.ROUTE, "Route\nStart a reaction without asking the dispatcher."),
]


class RuleForm(ActionForm):
    """`rulebook` does the checking."""

    SHOWN_FOR = {
        **dict.fromkeys(["profile_id", "session_key", "when_busy"], ("route",)),
        **dict.fromkeys(
            ["task", "wait_seconds", "max_wait_seconds", "collect_cron"], ("route", "notify")
        ),
        "level": ("notify",),
    }
    BLANKS = {"level": Level.INFO}

    name = forms.CharField(required=False, help_text="Optional. Receipts show it.")
    target_id = forms.TypedChoiceField(label="Target", required=False, empty_value=None)
    event_type = forms.CharField(
        required=False,
        initial="*",
        widget=forms.TextInput(CODE),
        help_text="A pattern such as issues.*, in any letter case.",
    )
    condition = forms.CharField(
        required=False,
        widget=forms.Textarea(CODE | {"rows": 2}),
        help_text="Optional JMESPath. Text goes in single quotes and numbers in backticks: "
        "payload.state == 'open' && payload.count > `5`. Your local time is in navi.hour and "
        "navi.weekday, where Monday is 1.",
    )
    action = forms.ChoiceField(choices=ACTIONS, widget=forms.RadioSelect, initial="ignore")
    profile_id = forms.ChoiceField(label="Profile", required=False)
    session_key = forms.CharField(
        label="Conversation key",
        required=False,
        widget=forms.TextInput(CODE),
        help_text="Events with one key share a session, as with tg:{payload.chat.id}. "
        "An event that lacks one of the fields stands alone.",
    )
    task = forms.CharField(
        label="Task or message",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Braces take a field of the event: New issue: {payload.issue.title}",
    )
    level = forms.ChoiceField(choices=Level.choices, initial=Level.INFO)
    when_busy = forms.ChoiceField(
        label="When its conversation is busy", required=False, choices=WHEN_BUSY
    )
    wait_seconds = forms.IntegerField(
        label="Wait for a quiet gap of so many seconds", required=False, min_value=0
    )
    max_wait_seconds = forms.IntegerField(
        label="But no longer than",
        required=False,
        min_value=0,
        help_text="In seconds. Empty is ten times the gap.",
    )
    collect_cron = forms.CharField(
        label="Or collect until this cron time",
        required=False,
        widget=forms.TextInput(CODE | {"placeholder": "0 8 * * *"}),
        help_text="The collected events make one run, or one notification.",
    )
    position = forms.TypedChoiceField(label="Tried", coerce=int, empty_value=None, required=False)
    is_active = forms.BooleanField(label="Switched on", required=False, initial=True)
    # A mail's key is its thread, so a digest that kept the suggested key would collect nothing.
    key_is_suggested = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, workspace: Workspace, saved: Rule | None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.workspace, self.saved, self.is_stored = workspace, saved, saved is not None
        # Such a key collects each conversation's events apart, so it must be seen to be kept.
        self.notifies_by_key = bool(saved and saved.action == "notify" and saved.session_key)
        self.rules = list(workspace.rules.all())
        profiles = {profile.id: profile.name for profile in catalogue.reachable(workspace)}
        if saved and saved.profile_id:
            profiles.setdefault(saved.profile_id, f"{saved.profile_id} (not available)")
        others = [rule for rule in self.rules if rule != saved]
        places = [(str(i), f"Before {rule.position + 1}. {rule}") for i, rule in enumerate(others)]
        offer(self, "profile_id", profiles.items())
        offer(self, "position", [*places, (str(len(others)), "Last")])
        offer(self, "target_id", target_choices(workspace, saved.target if saved else None))
        self.initial.setdefault("position", len(others))

    def is_shown(self, name: str, action: str) -> bool:
        is_suggested_key = name == "session_key" and self.cleaned_data["key_is_suggested"]
        if is_suggested_key and self.data.get("collect_cron"):
            return False
        is_kept_key = (name, action) == ("session_key", "notify") and self.notifies_by_key
        return is_kept_key or super().is_shown(name, action)

    def clean(self) -> None:
        super().clean()
        del self.cleaned_data["key_is_suggested"]
        for name in ("wait_seconds", "max_wait_seconds"):
            self.cleaned_data[name] = self.cleaned_data.get(name) or 0

    @property
    def collects(self) -> bool:
        names = ("wait_seconds", "max_wait_seconds", "collect_cron")
        return any(self[name].value() not in (None, "", 0, "0") for name in names)

    def drafted(self) -> tuple[Rule, list[Rule]]:
        """The unsaved rule, and the whole list with it in its place."""
        fields = dict(self.cleaned_data)
        position = fields.pop("position")
        rule = rulebook.draft(workspace=self.workspace, saved=self.saved, **fields)
        return rule, rulebook.placed(self.rules, rule, position)


@login_required
def rule_list(request: UserRequest) -> HttpResponse:
    workspace = request.workspace
    context = {
        "rules": workspace.rules.select_related("target"),
        "suggestions": offered_rules.with_suggested(workspace),
    }
    return render(request, "routing/rules.html", context)


@login_required
def edit(request: UserRequest, pk: int | None = None) -> HttpResponse:
    saved = _saved(request, pk)
    delivery = _named_in_query(request, "delivery", Delivery)
    data = request.POST if request.method == "POST" else None
    form = RuleForm(
        data, workspace=request.workspace, saved=saved, initial=_initial(request, saved, delivery)
    )
    if form.is_valid():
        try:
            return _backtest(form) if "backtest" in request.POST else _save(request, form)
        except Refusal as refusal:
            show_refusal(form, refusal)
    sample = delivery or preview.recent_events(request.workspace).defer("body").first()
    fields = rule_from_event.fields_of(sample) if sample else {}
    context = {"form": form, "rule": saved, "delivery": delivery, "fields": fields}
    return render(request, "routing/rule.html", context, status=form.status)


@login_required
@require_POST
def show_matches(request: UserRequest, pk: int | None = None) -> HttpResponse:
    typed = request.POST.copy()
    typed.pop("baseline", None)  # The preview is of the form as it stands, with nothing merged in.
    form = RuleForm(typed, workspace=request.workspace, saved=_saved(request, pk))
    found = None
    if form.is_valid():
        try:
            rule, order = form.drafted()
            found = preview.of(rule, earlier=order[: order.index(rule)])
        except Refusal as refusal:
            show_refusal(form, refusal)
    return render(request, "routing/rule_preview.html", {"form": form, "preview": found})


class ArrangeForm(forms.Form):
    position = forms.IntegerField(min_value=0, required=False)
    is_active = forms.NullBooleanField()


@login_required
@require_POST
def arrange(request: UserRequest, pk: int) -> HttpResponse:
    """Move a rule, or switch it on or off."""
    rule = get_object_or_404(request.workspace.rules, pk=pk)
    form = ArrangeForm(request.POST)
    if form.is_valid():
        try:
            rulebook.update(
                rule=rule, **{k: v for k, v in form.cleaned_data.items() if v is not None}
            )
        except Refusal as refusal:
            messages.error(request, str(refusal))
    return redirect("rules")


@login_required
@require_POST
def delete(request: UserRequest, pk: int) -> HttpResponse:
    rulebook.delete(rule=get_object_or_404(request.workspace.rules, pk=pk))
    messages.success(request, "The rule is deleted.")
    return redirect("rules")


def _saved(request: UserRequest, pk: int | None) -> Rule | None:
    return None if pk is None else get_object_or_404(request.workspace.rules, pk=pk)


def _named_in_query(request: UserRequest, name: str, model: type[Delivery | Backtest]) -> Any:
    if name not in request.GET:
        return None
    return get_object_or_404(model, workspace=request.workspace, pk=_number(request, name))


def _number(request: UserRequest, name: str) -> int:
    try:
        return int(request.GET.get(name, ""))
    except ValueError:
        raise Http404 from None


def _initial(request: UserRequest, saved: Rule | None, delivery: Delivery | None) -> dict[str, Any]:
    if backtest := _named_in_query(request, "backtest", Backtest):
        position = _number(request, "position")
        drafted = dict(enumerate(backtest.draft.get("rules", [])))
        if position not in drafted:
            raise Http404
        return drafted[position] | {"position": position}
    if saved:
        return rulebook.as_data(saved) | {"position": saved.position}
    if delivery:
        fields = rule_from_event.rule_for(delivery)
    else:  # A suggestion's link spells out its fields.
        fields = {name: request.GET[name] for name in suggested_rules.FIELDS if name in request.GET}
    return {**fields, "key_is_suggested": bool(fields.get("session_key"))}


def _save(request: UserRequest, form: RuleForm) -> HttpResponse:
    if form.saved:
        rulebook.update(rule=form.saved, **form.cleaned_data)
    else:
        rulebook.create(workspace=request.workspace, **form.cleaned_data)
    messages.success(request, "The rule is saved.")
    return redirect("rules")


def _backtest(form: RuleForm) -> HttpResponse:
    rules = [rulebook.as_data(rule) for rule in form.drafted()[1]]
    return redirect(lifecycle.create(workspace=form.workspace, rules=rules, estimate_only=True))


urlpatterns = [
    path("settings/rules", rule_list, name="rules"),
    path("settings/rules/new", edit, name="rule-new"),
    path("settings/rules/new/preview", show_matches, name="rule-preview"),
    path("settings/rules/<int:pk>", edit, name="rule"),
    path("settings/rules/<int:pk>/preview", show_matches, name="rule-preview"),
    path("settings/rules/<int:pk>/arrange", arrange, name="rule-arrange"),
    path("settings/rules/<int:pk>/delete", delete, name="rule-delete"),
]
