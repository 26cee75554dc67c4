"""What navi does on a forge starts no reaction, and what its owner does there by hand does."""

import json

import pytest

from agents.scripted import call
from sessions_app.connections import connections
from synapse_app import replay, wire
from synapse_app.inbound import gateway
from synapse_app.models import Delivery
from synapse_app.wire.forge_changes import Write
from tests import acts
from tests.factories import RuleFactory, TargetFactory
from tests.servers import programs
from tests.servers.website import website
from tests.stack import eventually

ISSUE = {"repository": {"name": "app", "full_name": "ann/app"}, "issue": {"number": 7}}
PROJECT = {"project": {"id": 55, "path_with_namespace": "ann/app"}}


def send(method, path, body=None):
    return call("http_send", connection="forge", method=method, path=path, body=json.dumps(body))


def connect(admin, scheme, **config):
    connections.create(workspace=admin.workspace, kind="http", name="forge", config=config)
    RuleFactory(workspace=admin.workspace, action="ignore")
    return TargetFactory(workspace=admin.workspace, scheme=scheme)


def test_with_one_account_on_a_real_gitea(admin, model):
    steps = [
        ("POST", "/issues", {"title": "It crashes", "labels": [2]}),
        ("POST", "/issues/1/comments", {"body": "Thanks!\r\nWe will look."}),
        ("PATCH", "/issues/comments/{comment}", {"body": "Fixed."}),
        ("POST", "/issues/1/labels", {"labels": ["bug"]}),
        ("DELETE", "/issues/1/labels/1", None),
        ("PUT", "/issues/1/labels", {"labels": [1]}),
        ("DELETE", "/issues/1/labels", None),
        ("PATCH", "/issues/1", {"title": "A crash", "assignees": ["ann"], "state": "closed"}),
        ("DELETE", "/issues/comments/{comment}", None),
    ]
    by_hand = [
        ("POST", "/issues/1/comments", {"body": "Thanks!\r\nWe will look."}),
        ("POST", "/issues/1/labels", {"labels": ["bug"]}),
        ("POST", "/issues/1/labels", {"labels": ["urgent"]}),
        ("PATCH", "/issues/1", {"state": "open"}),
        ("PATCH", "/issues/1", {"state": "closed"}),
    ]
    with programs.gitea() as gitea, website() as relay:
        repo = "/api/v1/repos/ann/app"
        token = gitea.post(
            "/api/v1/users/ann/tokens", json={"name": "navi", "scopes": ["all"]}
        ).json()["sha1"]
        url = str(gitea.base_url.join(repo))
        target = connect(admin, "github", url=url, headers={"Authorization": f"token {token}"})
        relay.serve("/hook")
        hook = {"url": f"{relay.origin}/hook", "content_type": "json", "secret": target.secret}
        events = ["issues", "issue_comment", "issue_label", "issue_assign"]
        gitea.post("/api/v1/user/repos", json={"name": "app"})
        for name in ("bug", "urgent"):
            gitea.post(f"{repo}/labels", json={"name": name, "color": "#ff0000"})
        gitea.post(
            f"{repo}/hooks",
            json={"type": "gitea", "config": hook, "events": events, "active": True},
        )

        def outcomes(last_action):
            """Of the webhooks up to that one, which Gitea sends in order."""
            eventually(lambda: any(last_action in request[3] for request in relay.requests))
            while relay.requests:
                _, _, headers, body = relay.requests.pop(0)
                named = {name.lower(): value for name, value in headers.items()}
                gateway.receive(str(target.pk), wire.Request(named, body))
            acts.work()
            return list(Delivery.objects.order_by("id").values_list("event_type", "reason"))

        comment = None
        for method, path, body in steps:
            if "{comment}" in path:
                comment = comment or gitea.get(f"{repo}/issues/1/comments").json()[0]["id"]
            [result] = acts.results_of(
                model, admin, send(method, path.format(comment=comment), body)
            )
            assert "HTTP 20" in result
        own = outcomes(b'"action": "deleted"')
        for method, path, body in by_hand:
            gitea.request(method, repo + path, json=body).raise_for_status()
        owners = outcomes(b'"action": "closed"')[len(own) :]

    assert len(own) >= len(steps)
    assert [each for each in own if each[1] != "echo"] == [], own
    assert [reason for _, reason in owners] == ["rule"] * len(by_hand), owners


def comment(text, pk=1, **more):
    return ISSUE | {"action": "created", "comment": {"id": pk, "body": text}} | more


def label(action, name):
    return ISSUE | {"action": action, "label": {"name": name}}


def note(text, pk=1):
    own = {"id": pk, "note": text}
    return PROJECT | {"object_kind": "note", "issue": {"iid": 7}, "object_attributes": own}


def relabelled(before, now):
    lists = {"previous": before, "current": now}
    labels = {when: [{"title": title} for title in titles] for when, titles in lists.items()}
    own = {"iid": 7, "action": "update"}
    return PROJECT | {
        "object_kind": "issue",
        "object_attributes": own,
        "changes": {"labels": labels},
    }


@pytest.fixture
def forge():
    with website() as site:
        yield site


@pytest.mark.parametrize(
    ("scheme", "request_", "own", "others"),
    [
        (
            "github",
            ("POST", "/repos/ann/app/issues/7/comments", {"body": "On it. "}),
            [comment("On it."), comment("On it.")],
            [
                comment("Thanks.", 2),
                comment("On it.", 3),
                comment("On it.", 4, issue={"number": 8}),
            ],
        ),
        (
            "github",
            ("POST", "/repos/ann/app/issues/7/labels", ["Bug", "p1"]),
            [label("labeled", "bug"), label("labeled", "p1")],
            [label("labeled", "p2"), label("unlabeled", "bug"), label("labeled", "bug")],
        ),
        (
            "gitlab",
            ("POST", "/projects/55/issues/7/notes", {"body": "On it."}),
            [note("On it.")],
            [note("Thanks.", 2), note("On it.", 3)],
        ),
        (
            "gitlab",
            ("POST", "/projects/ann%2Fapp/issues/7", {"add_labels": "a,b", "remove_labels": "c"}),
            [relabelled("c", "ab")],
            [relabelled("ab", "abd"), relabelled("abd", "bd")],
        ),
    ],
)
def test_a_call_accounts_for_its_own_events_alone(
    admin, model, forge, scheme, request_, own, others
):
    target = connect(admin, scheme, url=f"{forge.origin}/api")
    forge.serve(f"/api{request_[1]}")
    acts.results_of(model, admin, send(*request_))

    for payload in (*own, *others):
        acts.post(target, payload)
    acts.work()

    reasons = list(Delivery.objects.order_by("id").values_list("reason", flat=True))
    assert reasons == ["echo"] * len(own) + ["rule"] * len(others)


@pytest.mark.parametrize("why", ["refused", "long ago", "replayed"])
def test_it_is_heard_if_the_call_was_refused_or_long_ago_or_on_replay(
    admin, model, forge, clock, why
):
    target = connect(admin, "github", url=f"{forge.origin}/repos/ann/app")
    forge.serve("/repos/ann/app/issues/7/labels", status=403 if why == "refused" else 200)
    acts.results_of(model, admin, send("POST", "/issues/7/labels", {"labels": ["bug"]}))
    clock.advance(minutes=3 if why == "long ago" else 0)

    acts.post(target, label("labeled", "bug"))
    acts.work(event := Delivery.objects.get())
    if why == "replayed":
        assert event.reason == "echo"
        replay.replay(delivery=event)
        acts.work(event)

    assert event.reason == "rule"


@pytest.mark.parametrize(
    ("tool", "arguments", "payload", "is_own"),
    [
        ("add_issue_comment", {"issue_number": 7, "body": "On it."}, comment("On it."), True),
        ("add_issue_comment", {"issue_number": 7, "body": "bug"}, label("labeled", "bug"), False),
        ("update_issue", {"issue_number": 7, "labels": ["p1"]}, label("unlabeled", "bug"), True),
        ("add_issue_labels", {"index": 7, "labels": ["p1"]}, label("unlabeled", "bug"), False),
        ("list_issues", {"index": 7, "labels": ["bug"]}, label("labeled", "bug"), False),
    ],
)
def test_an_mcp_servers_calls_are_read_too(tool, arguments, payload, is_own):
    write = Write.of_tool(tool, {"owner": "ann", "repo": "app"} | arguments)
    assert wire.GitHub().change({"payload": payload}).could_come_from(write) == is_own
