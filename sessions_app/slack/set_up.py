"""What adding or changing a Slack channel takes, besides what every channel does."""

import secrets

from agents.tools import ToolError
from sessions_app.accounts import scopes
from sessions_app.errors import Refusal
from sessions_app.models import Channel
from sessions_app.notifications import inbox
from sessions_app.slack import config as configs
from sessions_app.slack import sockets
from sessions_app.slack.config import SlackChannel


def prepare(channel: Channel, config: SlackChannel, before: SlackChannel | None) -> None:
    """Have Slack check the tokens. Only a token that works proves which app it belongs to."""
    if config == before:
        return
    scopes.require_approve("let a Slack channel hear the notifications", field="config")
    try:
        channel.slack_team = str(config.api.whoami()["team_id"])
    except ToolError as error:
        raise Refusal(str(error), code="slack", field="token") from None
    try:
        config.api.socket_url(config.app_token)
    except ToolError as error:
        raise Refusal(str(error), code="slack", field="app_token") from None
    if before is None or config.channel != before.channel:
        channel.button_salt = secrets.token_hex(16)
    channel.slack_app = config.app_id


def follow_save(channel: Channel, stored: Channel | None) -> None:
    """In the transaction that saves it."""
    config, before = configs.of(channel), stored and configs.of(stored)
    sockets.match_channels()
    if before and before.app_token != config.app_token:
        sockets.reconnect(config.app_id)
    if config.private and not (before and before.private and before.channel == config.channel):
        inbox.create(
            workspace_id=channel.home.pk,
            message=f"Notifications now go to “{channel}” in Slack too. {configs.HEARS_ALL}",
            link=channel.get_absolute_url(),
        )
