"""`reply`: answers in the chat or the mail thread that an event came from, and nowhere else."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from agents.tools import Arguments, Consent, Tool, ToolError, parameters
from sessions_app.models import Connection, ToolCall
from sessions_app.toolbox import ToolContext
from sessions_app.tools import tgclient
from synapse_app import wire
from synapse_app.models import Delivery
from synapse_app.outbound import chat_notices, chats, mails
from synapse_app.outbound.chats import Address
from synapse_app.outbound.mails import MailAddress
from synapse_app.reactions import ordering

Destination = Address | MailAddress
D = TypeVar("D", bound=Destination)

KINDS = (*chats.BOT_KINDS, Connection.Kind.IMAP)
MAIL_DESCRIPTION = """\
Answer the mail, in its thread. Write the whole text in the user's name, with a greeting and a \
closing. navi adds the recipient and the subject. The user reads the draft before it is sent."""
MAIL_TEXT = {"type": "string", "description": "Plain text, not Markdown."}
DESCRIPTION = """\
Answer in the chat that the event came from. This is the only way that the sender hears \
from you, and a message cannot be taken back."""
REMINDER = (
    "The sender has not seen your answer. If they should, send it with reply. "
    "Otherwise say why not."
)

EVENT_ID = {
    "type": ["string", "integer"],
    "description": "Of the event that you are answering, since there are several senders.",
}


def tools(context: ToolContext) -> Iterator[Tool]:
    ways = {each.pk: each for each in context.connections if each.kind in KINDS}
    if not (ways and (context.session.special or context.run.unattended)):
        return
    events, among = _events(context), [*ways.values()]
    destinations: dict[Destination, list[str]] = {}
    for event in events:
        if address := chats.address_of(event, among) or mails.address_of(event, among):
            destinations.setdefault(address, []).append(event.event_id)
    is_follow_up = context.run.unattended and not any(e.run_id == context.run.pk for e in events)
    if not destinations or (is_follow_up and len(destinations) > 1):
        return

    def meant_by(arguments: Arguments) -> Destination:
        return meant(arguments, destinations, otherwise="Nothing was sent.")

    def run(arguments: Arguments) -> str:
        address = meant_by(arguments)
        if isinstance(address, MailAddress):
            return address.send(arguments["text"], allow_private=context.workspace.is_admin)
        return chats.send(ways[address.connection_id], address, arguments["text"])

    def consent(arguments: Arguments) -> Consent | None:
        if not isinstance(address := meant_by(arguments), MailAddress):
            return None
        if not arguments["text"].strip():
            raise ToolError("Nothing was sent, since the text is empty.")
        return address.consent()

    def audience(arguments: Arguments) -> str:
        if isinstance(address := meant_by(arguments), MailAddress):
            return address.audience()
        return address.audience(context.audiences)

    is_mail = all(isinstance(each, MailAddress) for each in destinations)
    which = {"event_id": EVENT_ID} if len(destinations) > 1 else {}
    yield Tool(
        name="reply",
        description=MAIL_DESCRIPTION if is_mail else DESCRIPTION,
        parameters=parameters({"text": MAIL_TEXT if is_mail else tgclient.TEXT} | which),
        run=run,
        consent=consent,
        connection=lambda arguments: meant_by(arguments).connection_id,
        audience=audience,
        reminder=REMINDER
        if not is_follow_up and _owes_answer(context, events, destinations)
        else "",
    )


def _events(context: ToolContext) -> list[Delivery]:
    """Those that may be answered.

    A reaction answers only its own events, so that a stranger's cannot write to a chat that was
    in the session earlier. So does a reminder that was asked for in a chat. Any other follow-up, or
    a user who types in the session, may answer any.
    """
    latest = Delivery.objects.select_related("target").defer("body").order_by("-id")
    if context.run.unattended:
        own = list(latest.filter(run=context.run)[: ordering.MOST_IN_ONE_RUN])
        if not all(event.is_follow_up and not chats.asked_in(event) for event in own):
            return own
    answered = latest.filter(
        target__scheme__in=(wire.Telegram.name, wire.Slack.name, wire.Mail.name)
    )
    return list(answered.filter(session=context.session)[: ordering.MOST_IN_ONE_RUN])


def _owes_answer(
    context: ToolContext, events: list[Delivery], destinations: dict[Destination, list[str]]
) -> bool:
    """Somebody wrote in a private chat, and neither they nor the owner have heard anything."""
    run = context.run
    messages = (event for event in events if event.event_type in ("message", "business_message"))
    asked = not all(map(chat_notices.has_told, messages))
    is_private = any(isinstance(each, Address) and each.is_private for each in destinations)
    if not (run.unattended and asked and is_private):
        return False
    told = ToolCall.objects.filter(
        run__in=[run, *run.earlier_runs()], name__in=("reply", "notify", "tgclient")
    )
    return not told.exists()


def meant(arguments: Arguments, destinations: Mapping[D, list[str]], *, otherwise: str) -> D:
    """The one that the call's `event_id` singles out, among those events' ids."""
    event_id = str(arguments.get("event_id", "")).strip()
    matches = [
        destination for destination, ids in destinations.items() if not event_id or event_id in ids
    ]
    if len(matches) != 1:
        choices = ", ".join(
            f"{ids[0]} ({destination.name})" for destination, ids in destinations.items()
        )
        raise ToolError(f"{otherwise} The event_id must single out one of: {choices}.")
    return matches[0]
