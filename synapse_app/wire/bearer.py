"""Any content, CloudEvents included, from a sender that sends the secret itself."""

import json
from dataclasses import replace
from typing import Any

from pydantic import Field

from synapse_app.wire import auth
from synapse_app.wire.body import text_at
from synapse_app.wire.cloudevents import has_identity, read_cloudevents
from synapse_app.wire.content import read_with_files
from synapse_app.wire.generic import EventOptions, find
from synapse_app.wire.scheme import Scheme, new_id
from synapse_app.wire.titles import labelled
from synapse_app.wire.types import AuthenticationFailed, Event, Options, Request


class BearerOptions(EventOptions):
    token_in_url: bool = Field(
        default=False,
        description="Accept ?token=SECRET at the end of the URL, for a sender that cannot set a "
        "header. navi does not log it, but the sender or a proxy may.",
    )


class Bearer(Scheme):
    name = "bearer"
    label = "Anything with a bearer token"
    hint = (
        "Send JSON, a form, text or CloudEvents to this URL with the header Authorization: Bearer "
        "SECRET. Send an Idempotency-Key header too, so that a retry is not taken for a new event."
    )
    sends_secret = True
    takes_files = True
    options_model = BearerOptions

    def verify(self, request: Request, secret: str, options: Options) -> None:
        in_url = [value for name, value in request.query_fields if name.lower() == "token"]
        # A plus sign that was pasted into a URL arrives as a space.
        if any(auth.matches(secret.replace("+", " "), t.replace("+", " ").strip()) for t in in_url):
            if BearerOptions.model_validate(options).token_in_url:
                return
            if not request.header("Authorization"):
                raise AuthenticationFailed(
                    "token_in_url",
                    "The right token was sent in the URL, but the option token_in_url is off.",
                )
        elif in_url and not request.header("Authorization"):
            raise AuthenticationFailed("wrong_secret", "The token in the URL is not the secret.")
        auth.require_authorization(request, secret)

    def parse(self, request: Request, options: Options) -> list[Event]:
        config = BearerOptions.model_validate(options)
        if cloudevents := read_cloudevents(request):
            return [self._cloudevent(event, request, config) for event in cloudevents]
        content = read_with_files(request)
        payload = content.payload
        if text_at(payload, "specversion") and has_identity(payload):
            event = self._cloudevent(payload, request, config)
            return [replace(event, files=tuple(content.files))]
        # Neither a plain `id` nor the body's hash will do: the first often names the thing that
        # changed, and a doorbell sends the same bytes each time. Both would drop real events.
        key, at_path = request.header("Idempotency-Key"), find(config.id_path, request, payload)
        event_id = (key or at_path) if config.id_path == "event_id" else (at_path or key)
        event = self.event(
            payload,
            event_id=event_id or new_id(),
            event_type=config.type_of(request, payload),
            natural_key=find(config.key_path, request, payload),
            files=content.files,
        )
        return [config.with_body_digest(event) if event_id else event]

    def describe(self, payload: Any) -> str:
        """A CloudEvent's `subject` only names a thing, so the words of its data follow."""
        if text_at(payload, "specversion"):
            return labelled(text_at(payload, "subject"), super().describe(payload.get("data")))
        return super().describe(payload)

    def resolving_types(self, event_type: str, options: Options) -> tuple[str, ...]:
        return BearerOptions.model_validate(options).resolving_types

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        named = BearerOptions.model_validate(options).sample_headers(new_id())
        return named | {"Authorization": f"Bearer {secret}", "Idempotency-Key": new_id()}

    def sample_payload(self, options: Options) -> dict[str, Any]:
        return BearerOptions.model_validate(options).sample_payload()

    def clean_options(self, options: Options) -> dict[str, Any]:
        """Only those that were given, so that a target made without options shows none."""
        return {k: v for k, v in super().clean_options(options).items() if k in options}

    def _cloudevent(self, fields: dict[str, Any], request: Request, config: BearerOptions) -> Event:
        event_id, source, subject = (text_at(fields, name) for name in ("id", "source", "subject"))
        own_key = f"ce:{source}:{subject}" if subject else ""
        event = self.event(
            fields,
            event_id=event_id,
            event_type=config.type_of(request, fields),
            natural_key=find(config.key_path, request, fields) or own_key,
            dedupe_id=json.dumps([source, event_id]),
        )
        return config.with_body_digest(event)
