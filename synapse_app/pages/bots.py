"""Connecting a Telegram bot, and letting in the chats that it has turned away."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from sessions_app.errors import Refusal
from sessions_app.models import Connection, Workspace
from sessions_app.pages.access import UserRequest, show_refusal
from sessions_app.pages.connection_forms import TelegramForm
from sessions_app.pages.connections import form_page, saved
from sessions_app.pages.workspaces import for_every_member
from synapse_app.preferences import user_settings
from synapse_app.targets import bots


class BotForm(TelegramForm):
    pairs_its_maker = True

    queue = forms.BooleanField(
        label="Queue events while their conversation is busy",
        required=False,
        initial=True,
        help_text="Quick messages then stay in one session. It applies to this bot alone.",
    )
    mode = forms.ChoiceField(
        label="How navi hears it",
        required=False,
        initial=bots.Mode.WEBHOOK,
        widget=forms.RadioSelect,
        choices={
            "webhook": "Webhook\nTelegram posts to navi's public address.",
            "polling": "Polling\nnavi asks Telegram.",
        },
    )

    def __init__(self, data: Any = None, *, workspace: Workspace) -> None:
        super().__init__(data, workspace=workspace)
        self.fields["token"].required = True
        self.fields["name"].required = False
        self.fields["name"].help_text = "Optional. By default, the bot's username."
        self.fields["allowed_chats"].help_text = (
            "The ids of the only chats that it hears and writes to. If you do not know them, "
            "connect first and write to the bot: the next page offers to allow that chat."
        )
        self.order_fields(["token", "allowed_chats", "name"])
        if not settings.NAVI_PUBLIC_URL:
            del self.fields["mode"]


@login_required
def connect(request: UserRequest) -> HttpResponse:
    form = BotForm(request.POST or None, workspace=request.workspace)
    if form.is_valid():
        try:
            target = bots.connect(
                workspace=request.workspace, by=request.membership, **form.cleaned_data
            )
            assert target.connection
            return saved(request, target.connection)
        except Refusal as refusal:
            show_refusal(form, refusal)
    return form_page(request, "connections/bot.html", form, submit="Connect")


@login_required
def hearing(request: UserRequest, pk: int) -> HttpResponse:
    connection = _owned_bot(request, pk)
    target = bots.target_of(connection)
    context = {
        "target": target,
        "strangers": bots.strangers(target) if target else [],
        "reactions_enabled": user_settings.of(request.workspace).reactions_enabled,
    }
    return render(request, "connections/bot_hearing.html", context)


@login_required
@require_POST
def allow(request: UserRequest, pk: int) -> HttpResponse:
    connection = _owned_bot(request, pk)
    try:
        bots.allow_chat(connection=connection, chat_id=request.POST.get("chat_id", ""))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("connection", pk)
    return saved(request, connection)


@for_every_member
@login_required
@require_POST
@never_cache
def pair(request: UserRequest, pk: int) -> HttpResponse:
    try:
        context = {"link": bots.pairing_link(connection=_owned_bot(request, pk), by=request.user)}
    except Refusal as refusal:
        context = {"refusal": str(refusal)}
    return render(
        request, "connections/pairing.html", context, status=409 if "refusal" in context else 200
    )


@for_every_member
@login_required
@require_POST
def unpair(request: UserRequest, pk: int) -> HttpResponse:
    bots.unpair(connection=_owned_bot(request, pk), membership=request.membership)
    messages.success(request, "Your Telegram account is no longer paired.")
    return redirect("connection", pk)


def _owned_bot(request: UserRequest, pk: int) -> Connection:
    return get_object_or_404(request.workspace.connections, pk=pk, kind=Connection.Kind.TELEGRAM)


urlpatterns = [
    path("settings/connections/bot", connect, name="bot-new"),
    path("settings/connections/<int:pk>/hearing", hearing, name="bot-hearing"),
    path("settings/connections/<int:pk>/allow", allow, name="bot-allow"),
    path("settings/connections/<int:pk>/pair", pair, name="bot-pair"),
    path("settings/connections/<int:pk>/unpair", unpair, name="bot-unpair"),
]
