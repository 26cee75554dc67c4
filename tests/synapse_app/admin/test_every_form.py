"""Submits the add and change form of every model, once for each choice that the form offers."""

import pytest
from django.contrib import admin as django_admin
from django.contrib.auth.models import Group
from django.db import transaction

from sessions_app.connections import connections
from sessions_app.models import Invitation, Membership, User, Workspace
from sessions_app.workspaces import members, workspaces
from synapse_app import wire
from synapse_app.clock import schedules
from synapse_app.models import Target
from synapse_app.targets import bots
from tests import admin_site
from tests.admin_site import url
from tests.factories import PASSWORD, TargetFactory, UserFactory

ADMINS = django_admin.site._registry


@pytest.fixture
def root(db):
    return admin_site.superuser()


@pytest.fixture
def team(root, user, telegram):
    """A shared workspace with a target of every kind."""
    team = workspaces.create(by=root.user, name="Ops", role="admin")
    members.add(workspace=team, user=UserFactory(), role="owner")
    for scheme in wire.SCHEMES:
        TargetFactory(workspace=team, scheme=scheme)
    bots.connect(workspace=team, token=telegram.token, mode="polling")
    mailbox = {"host": "127.0.0.1", "username": "ops", "password": PASSWORD}
    connections.create(workspace=team, kind="imap", name="mail", config=mailbox)
    connections.create(workspace=team, kind="feed", name="news", config={"url": "http://a.invalid"})
    schedules.run_now(schedule=schedules.create(workspace=team, name="Tick", cron="0 8 * * *"))
    assert {*team.targets.values_list("scheme", flat=True)} == {*wire.SOURCES}
    return team


def faults_of(root, address, **typed):
    page = root.get(address)
    fields = page.context["adminform"].form.fields
    choices = [
        {name: value}
        for name, field in fields.items()
        if not hasattr(field, "queryset")
        for value, _ in getattr(field, "choices", ())
        if value
    ]
    for chosen in [{}, *choices]:
        with transaction.atomic():
            answer = root.submit(page, **typed | chosen)
            transaction.set_rollback(True)
        if answer.context and answer.context.get("errors"):
            yield address, chosen, dict(admin_site.errors(answer))


def test_every_add_form_takes_every_choice_that_it_offers(root, team, user):
    typed = {
        Group: {"name": "Auditors"},
        Invitation: {"workspace": team.pk, "role": "viewer"},
        Membership: {"workspace": team.pk, "user": user.pk, "role": "viewer"},
        Target: {"workspace": team.pk, "token_ref": "shop"},
        User: {"username": "ana", "password1": PASSWORD, "password2": PASSWORD},
        Workspace: {"name": "Night shift", "first_owner": user.pk},
    }
    assert {model for model, admin in ADMINS.items() if "add" in admin.offers} == {*typed}

    assert [f for m in typed for f in faults_of(root, url(m, "add"), **typed[m])] == []


def test_every_change_form_saves_every_kind_of_row(root, team):
    changeable = [model for model, admin in ADMINS.items() if "change" in admin.offers]
    listed = [root.get(url(model, "changelist")).context["cl"].result_list for model in changeable]
    assert all(listed)

    faults = [fault for rows in listed for row in rows for fault in faults_of(root, url(row))]

    # Another scheme may need other options or another kind of secret, and the form then says so.
    assert [
        f for f in faults if not ("scheme" in f[1] and {*f[2]} <= {"options", "new_secret"})
    ] == []


def test_the_clocks_target_is_not_offered_and_a_mailboxs_has_no_secret(root, team):
    clock, mailbox = (team.targets.get(scheme=name) for name in ("clock", "imap"))
    listing = root.get(url(Target, "changelist"))

    assert clock not in listing.context["cl"].result_list
    assert "clock" not in listing.text + root.get(url(Target, "add")).text
    assert root.get(url(clock)).status_code == 302
    assert 'name="new_secret"' not in root.get(url(mailbox)).text
    assert "scheme" in admin_site.errors(root.add(Target, workspace=team.pk, scheme="imap"))
    assert [*root.get(url(Target, "changelist"), {"scheme": "imap"}).context["cl"].result_list] == [
        mailbox
    ]


def test_the_owner_is_told_what_each_setting_has_become(user):
    staff = admin_site.staff()

    staff.edit(user.workspace.synapse, reactions_enabled=None, token_ceiling=5000)

    assert user.workspace.notifications.get().message == (
        f"{staff.user} changed your settings: reactions are now off; token ceiling is now 5,000."
    )
