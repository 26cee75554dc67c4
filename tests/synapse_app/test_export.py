import io
import json
import os
import tracemalloc
import zipfile

import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command

from sessions_app.encryption import EncryptedTextField
from sessions_app.files import files
from synapse_app import export
from tests import acts
from tests.belongings import MARK, furnished
from tests.factories import SessionFactory, TargetFactory
from tests.rest import client_of


def unpack(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rows(members, table):
    return [json.loads(line) for line in members[f"{table}.jsonl"].decode().splitlines()]


def secrets():
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            if isinstance(field, EncryptedTextField) or field.name in ("digest", "password"):
                yield from filter(None, model._default_manager.values_list(field.name, flat=True))


def test_it_has_all_of_one_workspace_and_no_secret(db, model, settings, tmp_path, user, target):
    acts.react(target, {"text": "somebody else's"})
    with furnished(model, settings) as things:
        call_command("export_data", MARK, tmp_path / "out.zip", stdout=io.StringIO())
    members, workspace = unpack(tmp_path / "out.zip"), things["workspace"]

    events = rows(members, "deliveries")
    assert len(events) == workspace.delivery_set.count() == 5
    assert json.loads(events[0]["envelope_json"])["payload"] == {"text": MARK}
    assert json.loads(events[0]["body"])["payload"] == {"text": MARK}
    assert MARK in [message["content"] for message in rows(members, "messages")]
    assert [note["text"] for note in rows(members, "notes")] == [MARK]
    assert members[f"files/{things['file'].pk}/{MARK}"] == MARK.encode()
    assert json.loads(members["export.json"])["rows"]["deliveries"] == 5
    everything = b"".join(members.values()).decode()
    assert "somebody else" not in everything
    assert "gAAAA" not in everything
    assert [secret for secret in secrets() if secret in everything] == []
    assert (tmp_path / "out.zip").stat().st_mode & 0o077 == 0
    assert workspace.audit_entries.filter(action="data.exported").count() == 1


def test_each_table_is_exported_unless_it_is_no_workspaces():
    """A new table needs no entry, if a key leads from it to a workspace."""
    ours = (m for m in apps.get_models() if m._meta.app_label in ("sessions_app", "synapse_app"))
    left_out = {model.__name__ for model in ours if model not in export.tables()}
    assert left_out == {
        *("User", "ApiToken", "PushSubscription", "Submission"),
        *("DeliveryWords", "MessageWords", "DeletedWords", "IndexRebuild", "OutboxEvent"),
        *("DedupeKey", "Poller", "LooseFile", "SharedKey", "Backoff", "ModelOutage"),
        *("WorkerProcess", "Uptime"),
    }


def test_memory_does_not_grow_with_the_data(user):
    target, session = (
        TargetFactory(workspace=user.workspace),
        SessionFactory(workspace=user.workspace),
    )
    for _ in range(60):
        acts.send(target, {"text": "x" * 300_000})
    files.keep(session=session, name="big", content=os.urandom(15_000_000), sources=["members"])
    tracemalloc.start()
    size = sum(map(len, export.Export(user.workspace)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size > 15_000_000
    assert peak < 14_000_000


def test_rest_and_the_page_send_the_same(user, client):
    session = SessionFactory(workspace=user.workspace)
    file = files.keep(session=session, name="a:b\u2028.txt", content=b"Hi", sources=["members"])
    client.force_login(user)
    for answer in (
        client_of(user).post("/exports", headers={"Accept": "application/zip"}),
        client.post("/app/settings/data/export", {"download": "zip"}),
    ):
        members = unpack(io.BytesIO(answer.getvalue()))
        assert [row["name"] for row in rows(members, "files")] == [file.name]
        assert [members[name] for name in members if name.startswith("files/")] == [b"Hi"]


def test_a_file_that_is_missing_from_the_storage_is_told(user, tmp_path):
    session = SessionFactory(workspace=user.workspace)
    file = files.keep(session=session, name="a", content=b"Hi", sources=["members"])
    default_storage.delete(file.path)
    with pytest.raises(CommandError, match=f"lacks the bytes of these files: {file.pk}"):
        call_command("export_data", user.username, tmp_path / "out.zip", stdout=io.StringIO())
    about = json.loads(unpack(tmp_path / "out.zip")["export.json"])
    assert [*about["unread_files"]] == [str(file.pk)]
    with pytest.raises(CommandError, match="could not be written"):
        call_command("export_data", user.username, tmp_path / "no" / "out.zip")


def test_a_token_that_cannot_read_gets_no_export(user):
    answer = client_of(user, scopes=["write", "approve"]).post("/exports")
    assert (answer.status_code, answer.json()["code"]) == (403, "scope")
