"""GitHub, and Gitea and Forgejo, which send the same bodies."""

from typing import Any
from urllib.parse import unquote_to_bytes

from synapse_app.wire import auth
from synapse_app.wire.body import raw, read_object, text_at, value_at
from synapse_app.wire.forge_changes import Change, each_named, names, wrote
from synapse_app.wire.scheme import TEST_TEXT, Scheme, new_id
from synapse_app.wire.titles import labelled
from synapse_app.wire.types import Event, Malformed, Options, Request

_FORM_FIELD = b"payload="
_REF_FOLDERS = {"branch": "refs/heads/", "tag": "refs/tags/"}
_NUMBER_PATHS = ("issue.number", "pull_request.number", "discussion.number")
_TITLE_PATHS = (
    *("issue.title", "pull_request.title", "discussion.title"),
    *("release.name", "release.tag_name", "head_commit.message", "commits.0.message", "zen"),
)
# A body does not name its event, so signing one goes by the first of these keys that it has.
_EVENT_BY_KEY = {
    "workflow_run": "workflow_run",
    "pull_request": "pull_request",
    "comment": "issue_comment",
    "issue": "issues",
    "release": "release",
    "commits": "push",
}
# The kinds of security alert, with the actions that close one. Each kind counts from 1.
_CLOSING_ACTIONS = {
    "dependabot_alert": ("fixed", "dismissed", "auto_dismissed"),
    "secret_scanning_alert": ("resolved",),
}


class GitHub(Scheme):
    name = "github"
    label = "GitHub, Gitea or Forgejo"
    hint = (
        "In the repository's Settings → Webhooks, add a webhook with this URL and secret. "
        "Either content type works."
    )

    def verify(self, request: Request, secret: str, options: Options) -> None:
        header = auth.require_header(
            request, "X-Hub-Signature-256", "X-Gitea-Signature", "X-Forgejo-Signature"
        )
        offered = header.lower().removeprefix("sha256=")
        if not auth.matches(_signature(secret, request.body), offered):
            # Of a form, GitHub signs the whole and Gitea the JSON inside.
            auth.require_signature(_signature(secret, _json_of(request.body)), [offered])

    def parse(self, request: Request, options: Options) -> list[Event]:
        payload = read_object(_json_of(request.body))
        event_id = request.header("X-GitHub-Delivery", "X-Gitea-Delivery", "X-Forgejo-Delivery")
        if not event_id:
            raise Malformed("The request has no X-GitHub-Delivery header.")
        # Old Gitea releases put the hook's secret in the body.
        payload.pop("secret", None)
        kind = request.header("X-GitHub-Event", "X-Gitea-Event", "X-Forgejo-Event")
        event_type = ".".join(filter(None, [kind, text_at(payload, "action")]))
        key = _key(payload, kind)
        return [self.event(payload, event_id=event_id, event_type=event_type, natural_key=key)]

    def describe(self, payload: Any) -> str:
        """Such as "acme/shop#12: The cart is empty"."""
        place = text_at(payload, "repository.full_name", "organization.login")
        if number := text_at(payload, *_NUMBER_PATHS):
            place += f"#{number}"
        elif ref := text_at(payload, "ref", "workflow_run.head_branch"):
            place += f" {ref.removeprefix('refs/heads/').removeprefix('refs/tags/')}"
        for kind in ("workflow_run", "workflow_job", "check_run"):
            if state := text_at(payload, f"{kind}.conclusion", f"{kind}.status"):
                name = text_at(payload, f"{kind}.name", "workflow.name") or kind
                return labelled(place, f"{name} ({state})")
        return labelled(place, text_at(payload, *_TITLE_PATHS).partition("\n")[0])

    def resolving_types(self, event_type: str, options: Options) -> tuple[str, ...]:
        kind = event_type.partition(".")[0]
        return tuple(f"{kind}.{action}" for action in _CLOSING_ACTIONS.get(kind, ()))

    def change(self, envelope: dict[str, Any]) -> Change | None:
        payload = envelope["payload"]
        subject = payload.get("issue") or payload.get("pull_request")
        if not (details := _details(payload, subject)):
            return None
        return Change(
            names(text_at(payload, "repository.name")),
            text_at(subject, "number"),
            "labels" if "labels" in details else text_at(payload, "action"),
            title=names(text_at(subject, "title")),
            comment_id=text_at(payload, "comment.id"),
            **details,
        )

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        return {
            "X-Hub-Signature-256": f"sha256={_signature(secret, body)}",
            "X-GitHub-Delivery": new_id(),
            "X-GitHub-Event": _event_of(body),
        }

    def sample_payload(self, options: Options) -> dict[str, Any]:
        return {"zen": TEST_TEXT, "hook_id": new_id(), "repository": {"full_name": "navi/test"}}


def _signature(secret: str, body: bytes) -> str:
    return auth.mac(raw(secret), body).hex()


def _json_of(body: bytes) -> bytes:
    # Told by the body and not by Content-Type, which is not signed.
    if not body.startswith(_FORM_FIELD):
        return body
    field = body.removeprefix(_FORM_FIELD).partition(b"&")[0]
    return unquote_to_bytes(field.replace(b"+", b" "))


def _key(payload: dict[str, Any], kind: str) -> str:
    if not (repository := text_at(payload, "repository.full_name")):
        return ""
    if number := text_at(payload, *_NUMBER_PATHS):
        return f"gh:{repository}#{number}"
    if kind in _CLOSING_ACTIONS and (number := text_at(payload, "alert.number")):
        return f"gh:{repository}:{kind}:{number}"
    ref = text_at(payload, "ref")
    # `create` and `delete` give a short name where `push` gives the whole ref.
    if ref and not ref.startswith("refs/"):
        ref = _REF_FOLDERS.get(text_at(payload, "ref_type"), "") + ref
    return f"gh:{repository}:{ref}" if ref else ""


def _details(payload: dict[str, Any], subject: Any) -> dict[str, Any]:
    """The fields of a `Change` that depend on the action."""
    action = text_at(payload, "action")
    if "comment" in payload and action == "deleted":
        return {"is_deletion": True}
    if text := text_at(payload, "comment.body", "review.body", "review.content"):
        return {"wrote": wrote(text=[text])}
    if action in ("labeled", "unlabeled"):
        label = each_named([payload.get("label")], "name")
        return {"added" if action == "labeled" else "removed": label}
    if action == "label_cleared":
        return {"labels": frozenset()}
    if action == "label_updated":
        return {"labels": each_named(value_at(subject, "labels"), "name", "id")}
    edited = {
        kind: [text_at(subject, name)]
        for kind, name in (("title", "title"), ("text", "body"))
        if value_at(payload, f"changes.{name}")
    }
    assignees = [payload["assignee"]] if "assignee" in payload else value_at(subject, "assignees")
    fields: dict[str, Any] = {
        "opened": {"title": [text_at(subject, "title")]},
        "edited": edited,
        "closed": {"state": ["closed"]},
        "reopened": {"state": ["open"]},
        "assigned": {"assignee": set[str]().union(*each_named(assignees, "login"))},
    }
    return {"wrote": wrote(**fields[action])} if fields.get(action) else {}


def _event_of(body: bytes) -> str:
    try:
        payload = read_object(_json_of(body))
    except Malformed:
        payload = {}
    return next((event for key, event in _EVENT_BY_KEY.items() if key in payload), "ping")
