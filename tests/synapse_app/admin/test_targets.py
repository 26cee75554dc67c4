import pytest

from synapse_app.models import RefusedRequest, Target
from synapse_app.targets import targets
from tests import acts, admin_site
from tests.admin_site import errors, url

EVENT = {"event_id": "1"}


@pytest.fixture
def member(db):
    return admin_site.staff()


def test_a_generated_secret_is_shown_once_and_works(member, user):
    page = member.add(Target, workspace=user.workspace.pk, token_ref="hub")
    target = Target.objects.get()
    assert target.secret in page.text
    assert f"http://testserver{target.path}" in page.text
    assert "no-store" in page["Cache-Control"]
    assert "messages" not in page.cookies
    for later in (url(target), url(target, "history"), url(Target, "changelist")):
        assert target.secret not in member.get(later).text
    assert acts.post(target, EVENT).status == 200
    assert user.workspace.notifications.get().message == f"{member.user} added the target “hub”."


def test_a_typed_secret_is_stored_and_never_shown(member, user):
    page = member.add(
        Target, workspace=user.workspace.pk, token_ref="ci", scheme="github", new_secret=" s3cret "
    )
    assert Target.objects.get().secret == "s3cret"
    assert "s3cret" not in member.get(page.url).text


def test_an_edit_without_a_secret_keeps_the_secret(member, target):
    member.edit(target, token_ref="renamed", is_active=None)
    now = Target.objects.get()
    assert (now.token_ref, now.is_active, now.secret) == ("renamed", False, target.secret)


@pytest.mark.parametrize(("keep_old", "status"), [(None, 401), ("on", 200)])
def test_the_old_secret_ends_at_once_unless_it_is_kept(member, target, keep_old, status):
    page = member.edit(target, generate="on", keep_old=keep_old)
    assert Target.objects.get().secret in page.text
    assert acts.post(Target.objects.get(), EVENT).status == 200
    assert acts.post(target, EVENT).status == status


def test_a_shared_secret_is_refused_without_being_shown(member, target):
    page = member.add(
        Target, workspace=target.workspace_id, token_ref="twin", new_secret=target.secret
    )
    assert errors(page) == {"new_secret": ["Another active target has this secret."]}
    assert target.secret not in page.text
    assert 'value="twin"' in page.text


@pytest.mark.parametrize(
    ("field", "value"), [("options", "[1]"), ("options", '{"a": 1}'), ("new_secret", "whsec_!")]
)
def test_a_bad_value_is_refused_at_its_field(member, target, field, value):
    assert list(errors(member.edit(target, **{field: value}))) == [field]


def test_a_bots_scheme_and_secret_cannot_be_changed_here(member, target):
    Target.objects.update(is_bot=True)
    member.edit(target, token_ref="bot", scheme="bearer", new_secret="mine")
    now = Target.objects.get()
    assert (now.token_ref, now.scheme, now.secret) == ("bot", "synapse", target.secret)


def test_a_deleted_target_refuses_events_and_keeps_its_history(
    member, target, django_capture_on_commit_callbacks
):
    acts.send(target)
    with django_capture_on_commit_callbacks(execute=True):
        member.remove(target)
    assert acts.post(target, EVENT).status == 401
    assert target.deliveries.count() == 1
    assert member.get(url(target)).status_code == 302
    assert "deleted your target" in target.workspace.notifications.get().message


def test_a_target_links_to_its_refused_requests(member, target):
    target.secret = "not the secret"
    acts.post(target, EVENT)
    link = f"{url(RefusedRequest, 'changelist')}?target={target.pk}"
    assert link in member.get(url(target)).text
    assert "wrong_secret" in member.get(link).text


def test_an_old_form_does_not_switch_on_a_target_that_its_owner_switched_off(member, target):
    page = member.get(url(target))
    targets.update(target=target, is_active=False)
    member.submit(page, token_ref="renamed")
    now = Target.objects.get()
    assert (now.token_ref, now.is_active) == ("renamed", False)


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        ({"token_ref": "shop", "is_active": None}, "renamed it to “shop”; disabled it, so it"),
        ({"generate": "on"}, "replaced its secret, and the old one no longer works."),
        ({"generate": "on", "keep_old": "on"}, "replaced its secret, and the old one works for 24"),
    ],
)
def test_the_owner_is_told_what_changed(member, target, edit, told):
    member.edit(target, **edit)
    assert f"changed your target “{target}”: {told}" in target.workspace.notifications.get().message


def test_the_owner_is_not_told_of_a_save_that_changed_nothing(member, target):
    member.edit(target, keep_old="on")
    assert not target.workspace.notifications.exists()
