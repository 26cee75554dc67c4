"""GitLab's webhooks with a secret token or a signing token."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from synapse_app.wire import auth
from synapse_app.wire.body import read_object, text_at, value_at
from synapse_app.wire.forge_changes import Change, each_named, names, wrote
from synapse_app.wire.scheme import TEST_TEXT, Scheme, new_id
from synapse_app.wire.standard import verify_webhook
from synapse_app.wire.titles import labelled
from synapse_app.wire.types import Event, Options, Request

_TITLE_PATHS = (
    *("merge_request.title", "issue.title", "object_attributes.title"),
    *("commits.0.message", "name", "ref"),
)


class GitLab(Scheme):
    name = "gitlab"
    label = "GitLab"
    hint = (
        "In the project's Settings → Webhooks, add a webhook with this URL "
        "and paste the secret as its secret token. Or set GitLab's signing token as the secret."
    )
    sends_secret = True

    def verify(self, request: Request, secret: str, options: Options) -> None:
        # A webhook can have both tokens, and the target's secret may be either.
        token = request.header("X-Gitlab-Token")
        if request.header("webhook-signature") and not auth.matches(secret, token):
            verify_webhook(request, secret)
        else:
            auth.require_token(secret, auth.require_header(request, "X-Gitlab-Token"))

    def parse(self, request: Request, options: Options) -> list[Event]:
        payload = read_object(request.body)
        event = self.event(
            payload,
            event_id=_event_id(request),
            event_type=request.header("X-Gitlab-Event") or text_at(payload, "object_kind"),
            natural_key=_key(payload),
        )
        return [event]

    def describe(self, payload: Any) -> str:
        words = text_at(payload, *_TITLE_PATHS).partition("\n")[0]
        if status := text_at(payload, "object_attributes.status", "build_status"):
            name = text_at(payload, "build_name", "object_attributes.ref") or words
            words = f"{name} ({status})"
        return labelled(text_at(payload, "project.path_with_namespace", "project_name"), words)

    def change(self, envelope: dict[str, Any]) -> Change | None:
        payload = envelope["payload"]
        own, kind = payload.get("object_attributes"), text_at(payload, "object_kind")
        if kind not in ("note", "issue", "merge_request"):
            return None
        path = text_at(payload, "project.path_with_namespace")
        project = names(path.rpartition("/")[2], text_at(payload, "project.id"))
        number = text_at(payload, "merge_request.iid", "issue.iid", "object_attributes.iid")
        change = Change(project, number, text_at(own, "action"), names(text_at(own, "title")))
        if kind == "note":
            text = wrote(text=[text_at(own, "note")])
            return replace(change, wrote=text, comment_id=text_at(own, "id"))
        if change.action == "open":
            return replace(change, wrote=wrote(title=change.title))
        if change.action in ("close", "reopen"):
            return replace(change, wrote=wrote(state=[change.action]))
        return _updated(change, payload.get("changes")) if change.action == "update" else None

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        found = re.search(rb'"object_kind"\s*:\s*"(\w+)"', body)
        kind = found[1].decode() if found else "system"
        return {
            "X-Gitlab-Token": secret,
            "X-Gitlab-Event": f"{kind.replace('_', ' ').title()} Hook",
            "X-Gitlab-Event-UUID": new_id(),
            "Idempotency-Key": new_id(),
        }

    def sample_payload(self, options: Options) -> dict[str, Any]:
        return {
            "object_kind": "issue",
            "project": {"path_with_namespace": "navi/test"},
            "object_attributes": {"id": new_id(), "iid": 1, "title": TEST_TEXT},
        }


def _updated(change: Change, changes: Any) -> Change:
    before, now = (
        each_named(value_at(changes, f"labels.{when}"), "title") for when in ("previous", "current")
    )
    fields: dict[str, Iterable[str]] = {
        kind: [text_at(changes, f"{name}.current")]
        for kind, name in (("title", "title"), ("text", "description"))
        if value_at(changes, name)
    }
    if assignees := each_named(value_at(changes, "assignees.current"), "id", "username"):
        fields["assignee"] = set[str]().union(*assignees)
    return replace(change, wrote=wrote(**fields), added=now - before, removed=before - now)


def _event_id(request: Request) -> str:
    if key := request.header("Idempotency-Key", "webhook-id"):
        return key
    # Before 17.4 there is only this UUID, which hooks that trigger each other share.
    if shared := request.header("X-Gitlab-Event-UUID"):
        return f"{shared}-{hashlib.sha256(request.body).hexdigest()[:16]}"
    return new_id()


def _key(payload: dict[str, Any]) -> str:
    if not (project := text_at(payload, "project.path_with_namespace", "project.id", "project_id")):
        return ""
    # A comment or a pipeline belongs to the merge request or issue that it is about.
    for kind, path in (
        ("merge_request", "merge_request.iid"),
        ("issue", "issue.iid"),
        (text_at(payload, "object_kind"), "object_attributes.iid"),
    ):
        if number := text_at(payload, path):
            return f"gl:{project}:{kind}:{number}"
    ref = text_at(payload, "ref")
    return f"gl:{project}:{ref}" if ref else ""
