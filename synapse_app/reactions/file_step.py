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
from synapse_app.outbound import chat_notices
from synapse_app.reactions import gate, start, states
from synapse_app.routing import dispatcher, rules

log = structlog.get_logger()

# After this long, the event goes on without the file.
PATIENCE_SECONDS = 30
MOST_RECORDINGS = 3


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
    unheard = [file for file in recordings if file.is_voice and not file.transcript]
    is_owed = bool(unheard) and _owes_notice(delivery)
    with locks.writing():
        lease.progress(files_ready_for=delivery.attempt, **_with_transcript(delivery, recordings))
        if is_owed:
            chat_notices.queue(delivery, unheard)
        stream.changed(delivery.workspace_id, "deliveries")
    return True


def _fetch(lease: Lease[Delivery], file: Attachment, fetcher: Fetcher) -> None:
    try:
        with storage.room_for(file.size or None):
            stored = files.put_away(fetcher.fetch(file))
    except ToolError as error:
        if isinstance(error, Unreachable):
            _wait_if_worth_it(lease, error)
        _fail(lease, file, f"It could not be fetched. {error}")
    else:
        _save(lease, file, address="", **files.fields_of(stored))


def _hear(lease: Lease[Delivery], file: Attachment) -> None:
    # Whoever can send mail could otherwise spend money past the budget.
    costs = catalogue.speech_model() and dispatcher.model()
    if costs and start.hold_if_no_model_may_be_called(lease):
        raise Waiting
    try:
        speech.transcribe(file, unattended=True)
    except (ToolError, llm.ModelError) as error:
        if isinstance(error, Unreachable | llm.ModelError):
            _wait_if_worth_it(lease, error)
        _fail(lease, file, speech.not_heard(error))


def _fail(lease: Lease[Delivery], file: Attachment, problem: str) -> None:
    if file.problem.endswith(chat_notices.TELLS_SENDER):  # from an earlier attempt
        problem += f" {chat_notices.TELLS_SENDER}"
    _save(lease, file, problem=problem)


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


def _owes_notice(delivery: Delivery) -> bool:
    """A replay tells nobody again, and an event that a rule ignores gets no answer."""
    ruled = rules.decide(rules.of(delivery.workspace_id), delivery)
    return delivery.attempt == 1 and not (ruled and ruled.action == "skip")
