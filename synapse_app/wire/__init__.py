"""The bytes that navi exchanges with senders and the hub. Nothing else knows these formats."""

from synapse_app.wire import slack, telegram
from synapse_app.wire.alertmanager import Alertmanager
from synapse_app.wire.bearer import Bearer, BearerOptions
from synapse_app.wire.body import text_at, value_at
from synapse_app.wire.custom_hmac import CustomHmac, HmacOptions
from synapse_app.wire.feed import Feed
from synapse_app.wire.github import GitHub
from synapse_app.wire.gitlab import GitLab
from synapse_app.wire.hub_client import HubError, SynapseClient
from synapse_app.wire.mail import Mail
from synapse_app.wire.scheme import Scheme, make_event
from synapse_app.wire.slack import Slack
from synapse_app.wire.standard import Standard, make_signature, signing_keys, verify_webhook
from synapse_app.wire.stripe import Stripe
from synapse_app.wire.synapse import Synapse, ack
from synapse_app.wire.telegram import Chat, Telegram, chat_of
from synapse_app.wire.types import (
    AuthenticationFailed,
    Correspondence,
    Event,
    Handshake,
    Malformed,
    Origin,
    Piece,
    Request,
    TooLarge,
    Writing,
)
from synapse_app.wire.unposted import Clock

SCHEMES: dict[str, Scheme] = {
    scheme.name: scheme
    for scheme in (
        Synapse(),
        Standard(),
        GitHub(),
        GitLab(),
        Slack(),
        Stripe(),
        Telegram(),
        Alertmanager(),
        Bearer(),
        CustomHmac(),
    )
}
SOURCES: dict[str, Scheme] = SCHEMES | {source.name: source for source in (Mail(), Feed(), Clock())}
"""The schemes, and the sources that have no webhook."""

__all__ = [
    "SCHEMES",
    "SOURCES",
    "AuthenticationFailed",
    "BearerOptions",
    "Chat",
    "Clock",
    "Correspondence",
    "Event",
    "Feed",
    "Handshake",
    "HmacOptions",
    "HubError",
    "Mail",
    "Malformed",
    "Origin",
    "Piece",
    "Request",
    "Scheme",
    "Slack",
    "SynapseClient",
    "Telegram",
    "TooLarge",
    "Writing",
    "ack",
    "chat_of",
    "make_event",
    "make_signature",
    "signing_keys",
    "slack",
    "telegram",
    "text_at",
    "value_at",
    "verify_webhook",
]
