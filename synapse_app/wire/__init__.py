"""The bytes that navi exchanges with senders and the hub. Nothing else knows these formats."""

from synapse_app.wire.alertmanager import Alertmanager
from synapse_app.wire.bearer import Bearer
from synapse_app.wire.custom_hmac import CustomHmac, HmacOptions
from synapse_app.wire.github import GitHub
from synapse_app.wire.gitlab import GitLab
from synapse_app.wire.hub_client import HubError, SynapseClient
from synapse_app.wire.scheme import Scheme
from synapse_app.wire.slack import Slack
from synapse_app.wire.standard import Standard, make_signature, verify_webhook
from synapse_app.wire.synapse import Synapse, ack
from synapse_app.wire.telegram import Chat, Telegram, chat_of
from synapse_app.wire.types import Event, Handshake, Malformed, Refused, Request

SCHEMES: dict[str, Scheme] = {
    scheme.name: scheme
    for scheme in (
        Synapse(),
        Standard(),
        GitHub(),
        GitLab(),
        Slack(),
        Telegram(),
        Alertmanager(),
        Bearer(),
        CustomHmac(),
    )
}

__all__ = [
    "SCHEMES",
    "Chat",
    "Event",
    "Handshake",
    "HmacOptions",
    "HubError",
    "Malformed",
    "Refused",
    "Request",
    "Scheme",
    "SynapseClient",
    "ack",
    "chat_of",
    "make_signature",
    "verify_webhook",
]
