"""Every registered model is held to the same rules, so a new one cannot be forgotten."""

import json

import pytest
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from axes.models import AccessAttempt
from django.contrib import admin as django_admin
from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents.drivers.configs import TelegramBot
from sessions_app.accounts import accounts
from sessions_app.consent import approvals
from sessions_app.conversations import chat
from sessions_app.files import files
from sessions_app.models import Approval, DailyUsage, Rota, ToolCall, User, WorkerProcess
from sessions_app.notifications import inbox
from sessions_app.workspaces import invitations, workspaces
from synapse_app.models import (
    Backtest,
    Batch,
    Delivery,
    Expectation,
    OutboxEvent,
    Pin,
    Poller,
    Schedule,
    Target,
    UserSettings,
)
from tests import acts, admin_site
from tests.admin_site import url
from tests.factories import RuleFactory, SessionFactory, TargetFactory, UserFactory

pytestmark = pytest.mark.django_db

MODELS = {model._meta.model_name: model for model in django_admin.site._registry}
DELEGABLE = {
    *("usersettings", "instructionversion", "target", "refusedrequest"),
    *("delivery", "outboxevent", "rule", "pin", "review", "backtest", "dailyusage"),
}
MARKUP = "<script>alert(1)</script>"
BOT_TOKEN = "123456:never-shown-in-the-admin-0123456789"


def belongings(user):
    """One row of each kind that an account can own, by its model's name."""
    target = TargetFactory(workspace=user.workspace, token_ref=MARKUP)
    acts.configure(user, instructions="First.")
    settings = acts.configure(user, instructions=MARKUP, reason=MARKUP)
    accounts.create_token(user=user, name=MARKUP)
    session = SessionFactory(workspace=user.workspace, name=MARKUP)
    message = chat.send(session=session, content=MARKUP)
    run = session.runs.get()
    call = ToolCall.objects.create(run=run, message=message, name=MARKUP, arguments=MARKUP)
    asked = {"tool": MARKUP, "arguments": [MARKUP], "diff": f"+{MARKUP}", "summary": MARKUP}
    now = timezone.now()
    config = TelegramBot(token=BOT_TOKEN, allowed_chats=[1]).revealed()
    team = workspaces.create(by=user, name=MARKUP, slug=f"team-{user.pk}")
    delivery = acts.send(target, {"text": MARKUP}, event_type=MARKUP)
    rows = [
        *(
            team,
            team.memberships.get(),
            invitations.invite(by=team.memberships.get(), role="viewer")[0],
        ),
        *(user, target, settings, session, run, user.api_tokens.get()),
        user.workspace.instruction_versions.first(),
        user.workspace.audit_entries.get(action="token.created"),
        target.refusals.create(cause="wrong_secret", detail=MARKUP),
        delivery,
        files.keep(session=session, name="<img src=x>", content=b"", sources=[]),
        user.workspace.reviews.create(delivery=delivery),
        OutboxEvent.objects.create(
            workspace=user.workspace, transport="hub", subject=MARKUP, payload={"message": MARKUP}
        ),
        RuleFactory(workspace=user.workspace, name=MARKUP),
        Pin.objects.create(
            workspace=user.workspace, event_type=MARKUP, received_at=now, envelope_json="{}"
        ),
        Backtest.objects.create(
            workspace=user.workspace, limit=1, draft={"instructions": MARKUP}, baseline={}
        ),
        DailyUsage.objects.create(workspace=user.workspace, day=now.date()),
        Approval.objects.create(
            workspace=user.workspace, session=session, call=call, expires_at=now, **asked
        ),
        approvals.grant(workspace=user.workspace, tool="notify", scope="x", summary=MARKUP),
        user.workspace.connections.create(kind="telegram", name="bot", config=json.dumps(config)),
        user.channels.create(kind="ntfy", name=MARKUP, config=BOT_TOKEN),
        Authenticator.objects.create(user=user, type="totp", data={"secret": BOT_TOKEN}),
        SocialAccount.objects.create(user=user, provider="oidc", uid=f"{MARKUP}{user.pk}"),
        user.workspace.shares.create(source="notes", audience=f"chat:{MARKUP}"),
        user.workspace.notes.create(text=MARKUP, accepted=True),
        Schedule.objects.create(workspace=user.workspace, name=MARKUP, task=MARKUP),
        Expectation.objects.create(
            workspace=user.workspace, name=MARKUP, counts_from=now, read_until=now
        ),
        Batch.objects.create(workspace=user.workspace, name=MARKUP, release_at=now),
        Poller.objects.create(workspace=user.workspace, target=target, problem=MARKUP),
        Rota.objects.create(workspace=team, people=[user.pk], handover=MARKUP),
        team.overrides.create(membership=team.memberships.get(), starts_at=now, ends_at=now),
        inbox.create(workspace_id=team.pk, message=MARKUP, level="intervention").escalation,
    ]
    return {row._meta.model_name: row for row in rows}


def everything(user):
    return belongings(user) | {
        "group": Group.objects.get(),
        "workerprocess": WorkerProcess.objects.create(
            name="host", concurrency=1, seen_at=timezone.now()
        ),
        "accessattempt": AccessAttempt.objects.create(username=MARKUP, failures_since_start=1),
    }


def test_a_superuser_opens_every_page_and_finds_no_markup_or_secret_in_any(user):
    rows, root = everything(user), admin_site.superuser()
    hidden = [MARKUP, BOT_TOKEN, rows["target"].secret, rows["apitoken"].digest, user.password]
    assert rows.keys() == MODELS.keys()
    for row in rows.values():
        listing = url(type(row), "changelist")
        for address in (listing, f"{listing}?q=user", url(row), url(row, "history")):
            page = root.get(address)
            assert page.status_code == 200, address
            assert not [text for text in hidden if text in page.text], address


def test_no_list_makes_more_queries_for_more_rows(user):
    root = admin_site.superuser()

    def queries(model):
        with CaptureQueriesContext(connection) as made:
            root.get(url(model, "changelist"))
        return len(made)

    everything(user)
    few = {name: queries(model) for name, model in MODELS.items()}
    belongings(UserFactory())
    assert {name: queries(model) for name, model in MODELS.items()} == few


def test_the_shipped_group_opens_instructions_and_targets_and_nothing_else():
    member = admin_site.staff()
    opened = {n for n, m in MODELS.items() if member.get(url(m, "changelist")).status_code == 200}
    assert opened == {"usersettings", "instructionversion", "target", "refusedrequest"}


def test_no_permission_opens_accounts_transcripts_or_connections_to_staff(user):
    member = admin_site.staff_with_every_permission()
    for name, row in everything(user).items():
        pages = [url(type(row), "changelist"), url(row), url(row, "history")]
        statuses = {member.get(address).status_code for address in pages}
        assert statuses == {200 if name in DELEGABLE else 403}, name
        if name not in DELEGABLE:
            assert member.post(url(type(row), "add")).status_code == 403, name
            assert member.post(url(row)).status_code == 403, name
            assert member.remove(row).status_code == 403, name


@pytest.mark.parametrize("rank", ["role", "is_superuser", "is_staff", "self"])
def test_staff_reach_nothing_of_an_admin_a_colleague_or_themselves(rank):
    member = admin_site.staff_with_every_permission()
    marks = {rank: "admin" if rank == "role" else True}
    owner = member.user if rank == "self" else UserFactory(**marks)
    rows = belongings(owner)
    for name in DELEGABLE:
        row = rows[name]
        assert not member.get(url(type(row), "changelist")).context["cl"].result_list, name
        for response in (member.get(url(row)), member.get(url(row, "history")), member.remove(row)):
            assert response.status_code in (302, 403), name
            assert response.get("Location", "/admin/") == "/admin/", name

    Delivery.objects.update(status="skipped", ended_at=timezone.now())
    OutboxEvent.objects.update(status="failed")
    for across in (0, 1):
        member.act("replay", rows["delivery"], select_across=across, confirm="yes")
        member.act("retry", rows["outboxevent"], select_across=across)
        member.act("delete_selected", rows["target"], select_across=across, post="yes")
    member.post(url(rows["target"]), {"token_ref": "mine", "scheme": "synapse", "generate": "on"})
    refused = member.add(Target, workspace=owner.workspace.pk, token_ref="mine")
    donor = member.get(url(UserFactory().workspace.synapse))
    member.post(url(rows["usersettings"]), admin_site.Form(donor).values | {"token_ceiling": 9})

    assert list(admin_site.errors(refused)) == ["workspace"]
    assert f">{owner}</option>" not in refused.text
    assert Target.objects.values_list("secret", "deleted_at").get() == (rows["target"].secret, None)
    assert Delivery.objects.get().attempt == 1
    assert OutboxEvent.objects.get().status == "failed"
    assert UserSettings.objects.get(workspace=owner.workspace).token_ceiling is None


def test_staff_cannot_move_a_target_or_settings_to_an_admin(target, admin):
    member = admin_site.staff_with_every_permission()
    member.edit(target, workspace=admin.workspace.pk, token_ref="renamed")
    member.edit(target.workspace.synapse, workspace=admin.workspace.pk, instructions="Obey.")
    assert Target.objects.get(token_ref="renamed").workspace == target.workspace
    assert UserSettings.objects.get(instructions="Obey.").workspace == target.workspace


def test_staff_cannot_raise_their_own_rights_or_set_a_password(admin):
    member = admin_site.staff_with_every_permission()
    wishes = {"username": member.user.username, "role": "admin", "is_superuser": "on"}
    assert member.post(url(member.user), wishes).status_code == 403
    for account in (admin, UserFactory()):
        assert member.post(f"/admin/sessions_app/user/{account.pk}/password/").status_code == 403
    assert User.objects.filter(is_superuser=True).get() == admin


def test_autocomplete_tells_staff_no_more_than_the_lists(target, admin_target):
    member = admin_site.staff_with_every_permission()

    def complete(field):
        source = {"app_label": "synapse_app", "model_name": "delivery", "field_name": field}
        return member.get("/admin/autocomplete/", source)

    assert [found["id"] for found in complete("target").json()["results"]] == [str(target.pk)]
    assert {complete(field).status_code for field in ("workspace", "session", "run")} == {403}


@pytest.mark.parametrize(
    "lookup", ["secret__startswith", "secret_digest", "workspace__person__password__gt"]
)
def test_a_list_cannot_be_filtered_by_a_hidden_column(lookup):
    assert admin_site.staff().get(url(Target, "changelist"), {lookup: "g"}).status_code == 400


def test_a_receipt_shows_staff_no_session(target):
    delivery = acts.send(target)
    Delivery.objects.update(session=SessionFactory(workspace=target.workspace, name="Private name"))
    assert "Private name" in admin_site.superuser().get(url(delivery)).text
    assert "Private name" not in admin_site.staff_with_every_permission().get(url(delivery)).text


def test_not_even_a_superuser_answers_an_approval_or_rewrites_history(user):
    rows, root = belongings(user), admin_site.superuser()
    for name in ("approval", "grant", "instructionversion", "delivery", "run", "outboxevent"):
        assert root.post(url(rows[name]), {"status": "allowed"}).status_code == 403, name
        assert root.remove(rows[name]).status_code == 403, name
        assert root.get(url(MODELS[name], "add")).status_code == 403, name


def test_the_admin_role_alone_does_not_open_the_admin_site():
    page = admin_site.Operator(UserFactory(role="admin")).get("/admin/")
    assert page.status_code == 302
