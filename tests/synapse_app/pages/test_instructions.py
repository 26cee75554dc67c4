import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from synapse_app import instructions
from synapse_app.models import Doc
from synapse_app.preferences import user_settings

PAGE = "/app/settings/instructions"


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user)


def fields(response):
    return {field.name: field.value() or "" for field in response.context["form"]} | {
        field.name: field.value() for field in response.context["form"].hidden_fields()
    }


def navi_writes(user, content, doc=Doc.REACTION):
    return instructions.write(
        workspace=user.workspace, doc=doc, content=content, editor=None, reason="Asked to."
    )


def test_an_edit_makes_a_version_of_the_changed_document_only(client, user):
    navi_writes(user, "One\nTwo", Doc.DISPATCHER)
    typed = {"instructions": "  Ответь\r\nbriefly", "dispatcher_instructions": "One\r\nTwo"}
    client.post(PAGE, fields(client.get(PAGE)) | typed | {"reason": "Less noise"})
    latest, _ = user.workspace.instruction_versions.all()
    assert (latest.doc, latest.content) == ("reaction", "  Ответь\nbriefly")
    assert (latest.edited_by, latest.reason) == ("user", "Less noise")


def test_a_document_can_be_emptied(client, user):
    navi_writes(user, "Old")
    client.post(PAGE, fields(client.get(PAGE)) | {"instructions": ""})
    assert user_settings.of(user.workspace).instructions == ""


def test_a_stale_edit_shows_the_other_change_and_keeps_the_draft(client, user):
    navi_writes(user, "Base")
    draft = fields(client.get(PAGE)) | {"instructions": "Mine", "reason": "Why"}
    navi_writes(user, "Base\n<b>Theirs</b>")
    navi_writes(user, "New routing", Doc.DISPATCHER)

    response = client.post(PAGE, draft)
    assert '<ins class="tone-success">&lt;b&gt;Theirs&lt;/b&gt;</ins>' in response.text
    assert "Asked to." in response.text
    assert user_settings.of(user.workspace).instructions.endswith("Theirs</b>")

    client.post(PAGE, fields(response))
    current = user_settings.of(user.workspace)
    assert (current.instructions, current.dispatcher_instructions) == ("Mine", "New routing")
    assert user.workspace.instruction_versions.first().reason == "Why"


def test_a_change_to_the_document_that_was_left_alone_is_no_conflict(client, user):
    draft = fields(client.get(PAGE)) | {"instructions": "Mine"}
    navi_writes(user, "Theirs", Doc.DISPATCHER)
    assert client.post(PAGE, draft).status_code == 302
    current = user_settings.of(user.workspace)
    assert (current.instructions, current.dispatcher_instructions) == ("Mine", "Theirs")


def test_a_document_past_the_limit_saves_neither_and_loses_neither(client, user):
    typed = {"instructions": "Fine", "dispatcher_instructions": "x" * 50_001}
    response = client.post(PAGE, fields(client.get(PAGE)) | typed)
    assert "the limit is 50,000" in response.text
    assert typed.items() <= fields(response).items()
    assert not user.workspace.instruction_versions.exists()


def test_the_history_names_each_author_and_diffs_across_pages(client, user, admin):
    for number in range(21):
        navi_writes(user, f"Rule {number}")
    instructions.write(
        workspace=user.workspace, doc=Doc.REACTION, content="Staff rule", editor=admin
    )
    page = client.get(f"{PAGE}/history").text
    assert f"By {admin.username} (staff)" in page
    assert "By navi" in page
    assert '<del class="tone-error">Rule 1</del>' in page
    assert "Rule 0" in client.get(f"{PAGE}/history?page=2").text
    assert "No versions yet" in client.get(f"{PAGE}/history?doc=dispatcher").text


def test_restoring_makes_a_new_version_unless_there_is_an_unseen_edit(client, user):
    first, second = navi_writes(user, "First"), navi_writes(user, "Second")
    restore = f"{PAGE}/history/{first.pk}/restore"
    assert "Nothing was restored" in client.post(restore, {"based_on": 0}, follow=True).text
    client.post(restore, {"based_on": second.pk})
    assert [v.content for v in user.workspace.instruction_versions.all()] == [
        "First",
        "Second",
        "First",
    ]


def test_another_users_version_is_neither_listed_nor_restored(client, admin):
    theirs = navi_writes(admin, "Private")
    assert "Private" not in client.get(f"{PAGE}/history").text
    assert client.post(f"{PAGE}/history/{theirs.pk}/restore").status_code == 404


def test_a_longer_history_takes_no_more_queries(client, user, django_assert_num_queries):
    navi_writes(user, "First")
    with CaptureQueriesContext(connection) as few:
        client.get(f"{PAGE}/history")
    expected = len(few)
    for number in range(25):
        navi_writes(user, f"Rule {number}")
    with django_assert_num_queries(expected):
        client.get(f"{PAGE}/history")
