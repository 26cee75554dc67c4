"""What a webhook request is answered with: verify, dedupe, commit, ack."""

import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import structlog
from django.conf import settings
from django.db import connection
from django.db.models import QuerySet

from sessions_app import prepared
from sessions_app.files import uploads
from sessions_app.queue.jobs import DATABASE_DOWN
from synapse_app import wire
from synapse_app.inbound import intake, rejected
from synapse_app.models import Target
from synapse_app.models.targets import HUB_SCHEME

log = structlog.get_logger()


@dataclass(frozen=True)
class Response:
    status: int
    body: dict[str, Any]
    headers: dict[str, str] = field(default_factory=dict)


def error(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return Response(status, {"ok": False, "detail": detail}, headers or {})


UNAUTHORISED = error(401, "The request could not be authenticated.")
UNAVAILABLE = error(503, "The event could not be stored. Send it again.", {"Retry-After": "5"})


@prepared.query
def _hub_targets() -> QuerySet[Target]:
    return Target.objects.filter(is_active=True, scheme=HUB_SCHEME)


@prepared.query
def _receiving(target_id: uuid.UUID) -> QuerySet[Target]:
    return Target.objects.filter(pk=target_id, is_active=True, is_polled=False)


def most_bytes(*, has_files: bool) -> int:
    return max(int(settings.NAVI_MAX_BODY_BYTES), uploads.MAX_FORM_BYTES if has_files else 0)


def too_large(*, has_files: bool = False) -> Response:
    if most_bytes(has_files=has_files) > settings.NAVI_MAX_BODY_BYTES:
        return error(413, uploads.TOO_MUCH)
    return error(413, f"The body is over the limit of {settings.NAVI_MAX_BODY_BYTES:,} bytes.")


@dataclass
class Post:
    """A POST to /webhooks/{name}. Its response is a 503 until something better is true."""

    name: str
    request: wire.Request
    response: Response = UNAVAILABLE
    events: list[wire.Event] = field(default_factory=list)
    arrivals: list[intake.Arrival] = field(default_factory=list)

    @cached_property
    def target_id(self) -> uuid.UUID | None:
        with suppress(ValueError):
            return uuid.UUID(self.name)
        return None


def receive(name: str, request: wire.Request) -> Response:
    post = Post(name, request)
    answer([post])
    intake.announce(post.arrivals)
    return post.response


def answer(posts: Sequence[Post]) -> None:
    """Give each its response. They share their queries and one commit."""
    try:
        _answer(posts)
    except Exception as failure:
        for post in posts:
            post.arrivals = []
        # One request may be at fault. Whatever was stored already is now a duplicate.
        if len(posts) > 1 and not isinstance(failure, DATABASE_DOWN):
            for post in posts:
                answer([post])
            return
        log.error("synapse.delivery_unstored", error=repr(failure))
        connection.close()


def _answer(posts: Sequence[Post]) -> None:
    hub_targets, named = cache(_hub_targets), cache(_receiving)
    for post in posts:
        if post.name == HUB_SCHEME:
            target = _signer(post.request, hub_targets())
        else:
            own = named(post.target_id) if post.target_id else []
            target = _signer(post.request, own, lists_all=True)
        if target:
            _admit(post, target)
        else:
            log.info("synapse.delivery_refused")
            post.response = UNAUTHORISED
    intake.store([arrival for post in posts for arrival in post.arrivals])
    for post in posts:
        if post.arrivals:
            duplicate = all(arrival.is_duplicate for arrival in post.arrivals)
            post.response = Response(200, wire.ack(post.events[0], duplicate=duplicate))


def _signer(
    request: wire.Request, targets: Iterable[Target], *, lists_all: bool = False
) -> Target | None:
    """At the shared URL, a refusal belongs to a target only if its secret was used."""
    for target in targets:
        refusal = _refusal(target, request)
        if refusal is None:
            return target
        if lists_all or refusal.had_the_secret:
            rejected.record(
                target=target,
                cause=refusal.cause,
                detail=refusal.detail,
                is_authentic=refusal.had_the_secret,
            )
    return None


def _refusal(target: Target, request: wire.Request) -> wire.AuthenticationFailed | None:
    found = []
    for secret in target.valid_secrets:
        try:
            target.sender.verify(request, secret, target.options)
        except wire.AuthenticationFailed as refusal:
            found.append(refusal)
        else:
            return None
    return min(found, key=lambda refusal: refusal.cause == "wrong_secret")


def _admit(post: Post, target: Target) -> None:
    if post.request.is_large_form and not target.sender.takes_files:
        _turn_away(post, target, "too_large", too_large())
        return
    # Of a large form, the files are kept instead.
    body = b"" if post.request.is_large_form else post.request.body
    try:
        parsed = target.sender.parse(post.request, target.options)
        if isinstance(parsed, wire.Handshake):
            post.response = Response(200, parsed.body)
            return
        # A body that holds several events is stored once, with the first.
        post.events, post.arrivals = (
            parsed,
            [
                intake.admit(target=target, event=event, body=b"" if index else body)
                for index, event in enumerate(parsed)
            ],
        )
    except wire.TooLarge as problem:
        _turn_away(post, target, "too_large", error(413, str(problem)))
    except wire.Malformed as problem:
        _turn_away(post, target, "malformed", error(400, str(problem)))
    except intake.BacklogFull as problem:
        _turn_away(post, target, "backlog_full", error(429, str(problem), {"Retry-After": "60"}))


def _turn_away(post: Post, target: Target, cause: str, response: Response) -> None:
    post.response = response
    rejected.record(target=target, cause=cause, detail=response.body["detail"], is_authentic=True)
