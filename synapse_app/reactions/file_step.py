"""Before an event is routed, its files are fetched and its recordings are written down."""

import json
from typing import Any

import structlog
from django.conf import settings

from agents import llm
from agents.readers.files import media_types
from agents.tools import ToolError, Unreachable
from sessions_app import locks
from sessions_app.files import files, speech, storage
from sessions_app.live import stream
from sessions_app.providers import catalogue
from sessions_app.queue.leases import Failure, Lease
from synapse_app.files.fetching import Fetcher
from synapse_app.models import Attachment, Delivery, Reason
from synapse_app.outbound import chats
from synapse_app.reactions import gate, start, states
from synapse_app.routing import dispatcher, rules

log = structlog.get_logger()

# After this long, the event goes on without the file.
PATIENCE_SECONDS = 30
MOST_RECORDINGS = 3
NOT_HEARD = "Sorry, I could not listen to your voice message. Please send it as text."
SENDER_TOLD = "Its sender has been told so."


class Waiting(Exception):
    """The delivery has been put aside for later."""


def is_due(delivery: Delivery) -> bool:
    """Nothing is fetched for a chat that is not allowed. A replay tries again what had failed."""
    return (
        delivery.file_count > 0
        and delivery.files_ready_for < delivery.attempt
        and delivery.workspace.is_active
        and not gate.objection_to_event(delivery)
    )


def prepare(lease: Lease[Delivery]) -> bool:
    """False if the delivery has been put aside for later."""
    delivery, fetcher = lease.job, Fetcher(lease.job)
    attached = [*delivery.files.all()]
    try:
        for file in attached:
            if file.address:
                _fetch(lease, file, fetcher)
        recordings = [f for f in attached if f.is_voice or media_types.is_sound(f.media_type)]
        if not delivery.workspace.synapse.reactions_enabled:
            recordings = []
        for file in recordings[:MOST_RECORDINGS]:
            if file.is_kept and not file.transcript:
                _hear(lease, file)
    except Waiting:
        return False
    with locks.writing():
        lease.progress(files_ready_for=delivery.attempt, **_with_transcript(delivery, recordings))
        stream.changed(delivery.workspace_id, "deliveries")
    if unheard := [file for file in recordings if file.is_voice and not file.transcript]:
        _tell_sender(delivery, unheard)
    return True


def has_answered(delivery: Delivery) -> bool:
    """Has its sender been told that their voice note was not heard?"""
    return delivery.file_count > 0 and delivery.files.filter(problem__endswith=SENDER_TOLD).exists()


def _fetch(lease: Lease[Delivery], file: Attachment, fetcher: Fetcher) -> None:
    try:
        with storage.room_for(file.size or None):
            stored = files.put_away(fetcher.fetch(file))
    except ToolError as error:
        if isinstance(error, Unreachable):
            _wait_if_worth_it(lease, error)
        _save(lease, file, problem=f"It could not be fetched. {error}")
    else:
        _save(lease, file, address="", **files.fields_of(stored))


def _hear(lease: Lease[Delivery], file: Attachment) -> None:
    # Whoever can send mail could otherwise spend money past the budget.
    costs = catalogue.speech_model() and dispatcher.model()
    if costs and start.hold_if_no_model_may_be_called(lease):
        raise Waiting
    try:
        speech.transcribe(file)
    except (ToolError, llm.ModelError) as error:
        if isinstance(error, Unreachable | llm.ModelError):
            _wait_if_worth_it(lease, error)
        told = f" {SENDER_TOLD}" * file.problem.endswith(SENDER_TOLD)  # in an earlier attempt
        _save(lease, file, problem=speech.not_heard(error) + told)


def _wait_if_worth_it(lease: Lease[Delivery], error: Failure) -> None:
    log.warning("files.not_ready", delivery=lease.job.pk, error=str(error))
    patience = min(PATIENCE_SECONDS, settings.NAVI_RETRY_SECONDS)
    if retry := lease.next_try(error, patience=patience):
        states.wait(lease, Reason.FILE_RETRY, str(error), **retry)
        raise Waiting


def _save(lease: Lease[Delivery], file: Attachment, **fields: Any) -> None:
    with locks.writing():
        lease.write()
        Attachment.objects.filter(pk=file.pk).update(**fields)
    for name, value in fields.items():
        setattr(file, name, value)


def _with_transcript(delivery: Delivery, recordings: list[Attachment]) -> dict[str, Any]:
    """In the envelope, it is there for rules, the dispatcher, search and backtests."""
    if not (said := "\n\n".join(file.transcript for file in recordings if file.transcript)):
        return {}
    envelope = delivery.envelope
    envelope["transcript"] = said
    return {
        "envelope_json": json.dumps(envelope, ensure_ascii=False),
        "title": delivery.target.sender.title(envelope),
        "to_index": True,
    }


def _tell_sender(delivery: Delivery, unheard: list[Attachment]) -> None:
    """Tried once. If it fails, the agent reads that nobody has told them."""
    ruled = rules.decide(delivery.workspace.rules.all(), delivery)
    if delivery.attempt > 1 or (ruled and ruled.action == "skip"):
        return
    bots = {bot.pk: bot for bot in delivery.workspace.connections.all()}
    if (address := chats.address_of(delivery, [*bots.values()])) is None:
        return
    try:
        chats.send(bots[address.connection_id], address, NOT_HEARD)
    except ToolError as error:
        log.warning("files.sender_not_told", delivery=delivery.pk, error=str(error))
        return
    with locks.writing():
        for file in unheard:
            Attachment.objects.filter(pk=file.pk).update(problem=f"{file.problem} {SENDER_TOLD}")
