"""settings/channels: where copies of the notifications go."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from sessions_app.errors import Forbidden, Refusal
from sessions_app.models import Channel, Level
from sessions_app.notifications import channels
from sessions_app.notifications.transports.ntfy import NtfyTopic
from sessions_app.pages.access import UserRequest, refusal_as_message, show_refusal
from sessions_app.pages.connection_forms import line, secret_line
from sessions_app.pages.editing import EditForm
from sessions_app.pages.workspaces import for_every_member
from sessions_app.slack import config as slack
from sessions_app.slack import pairing, sockets


class ChannelForm(EditForm, forms.Form):
    """Its transport's config gives the other fields, and does the checking."""

    name = forms.CharField(required=False, max_length=100)
    min_level = forms.ChoiceField(
        label="Lowest level", choices=Level.choices, help_text="An approval is an intervention."
    )

    LABELS = {
        "url": "URL",
        "answers": "Answer approvals from ntfy",
        "app_token": "App-level token",
        "private": "It may hear what members hear",
    }

    def __init__(self, data: Any, *, channel: Channel) -> None:
        new: dict[str, dict[str, Any]] = {
            Channel.Kind.NTFY: {"url": settings.NAVI_NTFY_URL or "https://ntfy.sh"},
            Channel.Kind.SLACK: {"private": True},
        }
        stored = channels.config_of(channel).shown() if channel.pk else new.get(channel.kind, {})
        super().__init__(
            data, initial=stored | {"name": channel.name, "min_level": channel.min_level}
        )
        self._config = channels.transport_of(channel.kind).config
        for name, described in self._config.model_fields.items():
            label = self.LABELS.get(name, name.capitalize())
            if described.annotation is bool:
                self.fields[name] = forms.BooleanField(label=label, required=False)
            elif name in self._config.CREDENTIALS:
                self.fields[name] = secret_line(label)
                self.fields[name].widget.attrs["placeholder"] = (
                    "Empty keeps what is stored." if channel.pk else ""
                )
            else:
                self.fields[name] = line(label, required=described.is_required())
            self.fields[name].help_text = described.description or ""
        self.order_fields(self._config.model_fields)

    def as_arguments(self) -> dict[str, Any]:
        typed = self.cleaned_data
        config = {
            n: typed[n]
            for n in self._config.model_fields
            if typed[n] or n not in self._config.CREDENTIALS
        }
        return {"name": typed["name"], "min_level": typed["min_level"], "config": config}


@login_required
def listing(request: UserRequest) -> HttpResponse:
    context = {
        "channels": channels.seen_by(request.membership).order_by("id"),
        "has_mail": bool(settings.EMAIL_URL),
    }
    return render(request, "channels/list.html", context)


@for_every_member
@login_required
@sensitive_post_parameters("token", "app_token", "url")
def edit(request: UserRequest, pk: int | None = None, kind: str = "") -> HttpResponse:
    if not pk and kind not in Channel.Kind.values:
        raise Http404
    channel = _own(request, pk) if pk else Channel(kind=kind, name=Channel.Kind(kind).label)
    if request.method == "POST":
        _require_control(request, channel)
    form = ChannelForm(request.POST or None, channel=channel)
    if form.is_valid():
        try:
            if pk:
                channels.update(channel=channel, **form.as_arguments())
            else:
                channel = channels.create(
                    user=request.user, workspace=request.workspace, kind=kind, **form.as_arguments()
                )
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, f"Saved {channel}.")
            return redirect("channel", channel.pk)
    return _page(request, _own(request, pk) if pk else channel, form)


def _page(request: UserRequest, shown: Channel, form: ChannelForm, **context: Any) -> HttpResponse:
    is_slack = shown.kind == Channel.Kind.SLACK
    context |= {"form": form, "channel": shown}
    context["may_change"] = request.membership.is_owner or not is_slack
    if is_slack:
        context |= _slack_facts(request, shown)
    if shown.pk and isinstance(topic := channels.config_of(shown), NtfyTopic):
        context |= {
            "topic": topic.name,
            "server": topic.server,
            "needs_renewal": channels.needs_renewal(shown),
        }
    return render(request, "channels/edit.html", context, status=form.status)


@for_every_member
@login_required
@require_POST
def test(request: UserRequest, pk: int) -> HttpResponse:
    channel = _own(request, pk)
    _require_control(request, channel)
    ok, detail = channels.test(channel=channel)
    (messages.success if ok else messages.error)(request, detail)
    return redirect("channel", channel.pk)


@for_every_member
@login_required
@require_POST
def confirm(request: UserRequest, pk: int) -> HttpResponse:
    channel = _own(request, pk)
    with refusal_as_message(request):
        channels.confirm(channel=channel, code=request.POST.get("code", ""))
        messages.success(request, "The address is confirmed.")
    return redirect("channel", channel.pk)


@for_every_member
@login_required
@require_POST
def renew(request: UserRequest, pk: int) -> HttpResponse:
    channel = _own(request, pk)
    with refusal_as_message(request):
        channels.renew(channel=channel)
        messages.success(request, "The channel has a new topic. Subscribe to it in the ntfy app.")
    return redirect("channel", channel.pk)


@for_every_member
@login_required
@require_POST
def delete(request: UserRequest, pk: int) -> HttpResponse:
    channel = _own(request, pk)
    _require_control(request, channel)
    channels.delete(channel=channel)
    messages.success(request, f"Deleted {channel}.")
    return redirect("channels")


@for_every_member
@login_required
@require_POST
@never_cache
def pair(request: UserRequest, pk: int) -> HttpResponse:
    channel = _own(request, pk)
    with refusal_as_message(request):
        command, _ = pairing.begin(channel=channel, membership=request.membership)
        # No redirect: the code would have to wait in a cookie or the session.
        return _page(request, channel, ChannelForm(None, channel=channel), command=command)
    return redirect("channel", channel.pk)


@for_every_member
@login_required
@require_POST
def unpair(request: UserRequest, pk: int) -> HttpResponse:
    channel = _own(request, pk)
    with refusal_as_message(request):
        pairing.unpair(channel=channel, membership=request.membership)
        messages.success(request, "Your Slack account is no longer paired.")
    return redirect("channel", channel.pk)


def _slack_facts(request: UserRequest, channel: Channel) -> dict[str, Any]:
    facts = {"hears_all": slack.HEARS_ALL, "new_app_url": slack.new_app_url()}
    if not channel.pk:
        return facts
    return facts | {
        "account": pairing.account_of(request.membership),
        "chat": slack.audience_of(channel).place,
        "socket_trouble": sockets.trouble_of(channel),
    }


def _own(request: UserRequest, pk: int) -> Channel:
    return get_object_or_404(channels.seen_by(request.membership), pk=pk)


def _require_control(request: UserRequest, channel: Channel) -> None:
    try:
        channels.require_control(request.membership, channel)
    except Forbidden as refusal:
        raise PermissionDenied(str(refusal)) from None


urlpatterns = [
    path("settings/channels", listing, name="channels"),
    path("settings/channels/new/<slug:kind>", edit, name="channel-new"),
    path("settings/channels/<int:pk>", edit, name="channel"),
    path("settings/channels/<int:pk>/test", test, name="channel-test"),
    path("settings/channels/<int:pk>/confirm", confirm, name="channel-confirm"),
    path("settings/channels/<int:pk>/renew", renew, name="channel-renew"),
    path("settings/channels/<int:pk>/pair", pair, name="channel-pair"),
    path("settings/channels/<int:pk>/unpair", unpair, name="channel-unpair"),
    path("settings/channels/<int:pk>/delete", delete, name="channel-delete"),
]
