"""Backtests: the list with the pins, a new draft, and one backtest from estimate to result."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from sessions_app.errors import Refusal
from sessions_app.pages.access import UserRequest, show_refusal, status_of
from synapse_app.backtests import differences, lifecycle, report
from synapse_app.limits import budget
from synapse_app.models import Backtest, Doc
from synapse_app.models.backtests import DELIVERY_TITLE
from synapse_app.pages.document_field import document_field
from synapse_app.preferences import user_settings

SETTINGS_FIELDS = [*(doc.field for doc in Doc), *lifecycle.VERSION_FIELDS]


class DraftForm(forms.Form):
    instructions = document_field(Doc.REACTION, {"class": "editor"})
    dispatcher_instructions = document_field(Doc.DISPATCHER, {"class": "editor"})
    limit = forms.IntegerField(
        label="Recent events",
        min_value=0,
        max_value=lifecycle.MAX_LIMIT,
        required=False,
        help_text=f"Up to {lifecycle.MAX_LIMIT}. Your pins are tried besides.",
    )
    reason = forms.CharField(required=False, help_text="For the history, if you save the draft.")
    instructions_version = forms.IntegerField(required=False, widget=forms.HiddenInput)
    dispatcher_instructions_version = forms.IntegerField(required=False, widget=forms.HiddenInput)


@login_required
def backtest_list(request: UserRequest) -> HttpResponse:
    own = Backtest.objects.of(request.workspace).defer(*Backtest.BULKY).order_by("-id")
    pins = request.workspace.pins.defer("envelope_json").annotate(title=DELIVERY_TITLE)
    return render(request, "routing/backtests.html", {"backtests": own, "pins": pins})


@login_required
def new(request: UserRequest, pk: int | None = None) -> HttpResponse:
    """A draft, begun from what is saved or from an earlier backtest's draft.

    An instruction editor posts only its own document, and the rest is filled in.
    """
    saved = user_settings.of(request.workspace)
    start: dict[str, Any] = {name: getattr(saved, name) for name in SETTINGS_FIELDS}
    start["limit"] = lifecycle.DEFAULT_LIMIT
    rules = None
    if earlier := None if pk is None else _own(request, pk):
        start |= {"limit": earlier.limit, "reason": earlier.reason}
        edits = {} if earlier.saved_at else earlier.edits
        rules = edits.pop("rules", None)
        start |= edits | {f"{doc}_version": earlier.based_on[f"{doc}_version"] for doc in edits}
    data = start | request.POST.dict() if request.method == "POST" else None
    form = DraftForm(data, initial=start)
    if form.is_valid():
        given = {name: value for name, value in form.cleaned_data.items() if value is not None}
        try:
            return redirect(
                lifecycle.create(
                    workspace=request.workspace, rules=rules, estimate_only=True, **given
                )
            )
        except Refusal as refusal:
            show_refusal(form, refusal)
    context = {"form": form, "earlier": earlier, "has_rules": rules is not None}
    return render(request, "routing/backtest_new.html", context, status=400 if form.errors else 200)


@login_required
def detail(request: UserRequest, pk: int) -> HttpResponse:
    return _show(request, _own(request, pk))


@login_required
@require_POST
def start(request: UserRequest, pk: int) -> HttpResponse:
    backtest = _own(request, pk)
    try:
        lifecycle.start(backtest=backtest)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect(backtest)


@login_required
@require_POST
def cancel(request: UserRequest, pk: int) -> HttpResponse:
    lifecycle.cancel(backtest=(backtest := _own(request, pk)))
    return redirect(backtest)


@login_required
@require_POST
def save(request: UserRequest, pk: int) -> HttpResponse:
    backtest = _own(request, pk)
    try:
        lifecycle.save_draft(
            backtest=backtest, by=request.user, overwrite="overwrite" in request.POST
        )
    except Refusal as refusal:
        return _show(request, backtest, refusal)
    messages.success(request, "The draft is saved, and in force.")
    return redirect("rules" if "rules" in backtest.edits else "instructions")


def _own(request: UserRequest, pk: int) -> Backtest:
    return get_object_or_404(Backtest, workspace=request.workspace, pk=pk)


def _show(request: UserRequest, backtest: Backtest, refusal: Refusal | None = None) -> HttpResponse:
    context = {
        "backtest": backtest,
        "report": report.of(backtest) if backtest.has_ended else None,
        "tokens_left": budget.tokens_left(user_settings.of(request.workspace)),
        "diffs": differences.diffs(backtest),
        "edited_rules": differences.edited_rules(backtest),
        "refusal": refusal,
    }
    status = status_of(refusal) if refusal else 200
    return render(request, "routing/backtest.html", context, status=status)


urlpatterns = [
    path("settings/backtests", backtest_list, name="backtests"),
    path("settings/backtests/new", new, name="backtest-new"),
    path("settings/backtests/<int:pk>", detail, name="backtest"),
    path("settings/backtests/<int:pk>/edit", new, name="backtest-edit"),
    path("settings/backtests/<int:pk>/start", start, name="backtest-start"),
    path("settings/backtests/<int:pk>/cancel", cancel, name="backtest-cancel"),
    path("settings/backtests/<int:pk>/save", save, name="backtest-save"),
]
