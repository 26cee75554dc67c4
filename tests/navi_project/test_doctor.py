import re
import subprocess

import pytest
from django.core.cache import caches
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from agents.scripted import Answer, route
from sessions_app.accounts import keys
from sessions_app.models import SharedKey, WorkerProcess
from tests import acts
from tests.navi_project.commands import manage
from tests.stack import Stack, free_port


@pytest.fixture(autouse=True)
def a_worker(db):
    WorkerProcess.objects.create(name="host", concurrency=8, seen_at=timezone.now())


def failures(out):
    """By subject: what is wrong, and under it what to do."""
    return dict(re.findall(r"^FAIL  (.+?)  +(.+\n +\S.+)", out, re.MULTILINE))


def doctor():
    return failures(manage("doctor", "--skip-model").out)


def test_a_sound_installation_passes_and_nothing_is_emitted_or_adopted(model, hub):
    model.script = acts.pass_the_model_test
    outcome = manage("doctor")
    assert outcome.error == ""
    assert re.findall(r"^ok    (.+?)  ", outcome.out, re.MULTILINE) == [
        *("Database", "Migrations", "SECRET_KEY", "Storage", "Files", "Worker", "Broker"),
        "Profiles",
        *("Tool calling", "Dispatch", "Hub", "Public URL"),
    ]
    assert hub.tries == []
    assert not SharedKey.objects.exists()


@pytest.mark.parametrize(
    ("answer", "subject"), [(Answer("No.", status=401), "Model"), ("I cannot.", "Tool calling")]
)
def test_a_model_that_fails_or_calls_no_tool_fails(model, answer, subject):
    model.queue(answer)
    model.script = acts.pass_the_model_test
    outcome = manage("doctor")
    assert list(failures(outcome.out)) == [subject]
    assert outcome.error == f"Failed: {subject}."


def test_a_worker_without_a_recent_heartbeat_is_dead():
    WorkerProcess.objects.update(seen_at="2020-01-01T00:00Z")
    assert "Start `" in doctor()["Worker"]


def test_a_full_disk_is_named_here_and_by_healthz(client, settings, tmp_path):
    if settings.DATABASE_URL:
        pytest.skip("The disk is PostgreSQL's")
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "small", tmp_path]).returncode:
        pytest.skip("Only root can mount a small disk")
    try:
        settings.NAVI_DATA_DIR = tmp_path
        assert client.get("/healthz").status_code == 200
        with pytest.raises(OSError, match="No space left"):
            (tmp_path / "ballast").write_bytes(bytes(5_000_000))
        WorkerProcess.objects.update(seen_at="2020-01-01T00:00Z")
        assert list(doctor()) == ["Storage"]
        answer = client.get("/healthz")
        assert (answer.status_code, answer.json()["detail"]) == (503, "The disk is full.")
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_a_database_that_takes_no_writes_is_named_too(client):
    caches["process"].clear()
    refuse = {"sqlite": "PRAGMA query_only = {}", "postgresql": "SET transaction_read_only = {}"}
    with connection.cursor() as cursor:
        cursor.execute(refuse[connection.vendor].format("on"))
        try:
            assert list(doctor()) == ["Storage"]
            assert "takes no writes" in client.get("/healthz").json()["detail"]
        finally:
            if connection.vendor == "sqlite":  # PostgreSQL's ends with the transaction.
                cursor.execute(refuse["sqlite"].format("off"))


def test_another_secret_key_is_named(settings):
    assert keys.adopt_secret_keys()
    settings.SECRET_KEY = "another key"
    assert list(doctor()) == ["SECRET_KEY"]


def test_missing_migrations_are_reported_and_not_applied():
    MigrationRecorder.Migration.objects.filter(app="sessions").delete()
    assert doctor()["Migrations"].startswith("1 are not applied.")


def test_a_bad_profile_is_named(settings, tmp_path):
    settings.NAVI_DATA_DIR = tmp_path
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles" / "broken.toml").write_text("name =")
    assert "broken.toml" in doctor()["Profiles"]


def test_a_hub_that_refused_the_last_event_fails(model, target, hub):
    hub.status = 401
    model.queue(route(), "Done.")
    acts.react(target)
    assert "401" in doctor()["Hub"]


def test_half_a_hub_configuration_fails(hub, settings):
    settings.SYNAPSE_SOURCE_API_KEY = ""
    assert "Only one of" in doctor()["Hub"]


def test_a_public_url_that_leads_to_something_else_fails(hub, settings):
    settings.NAVI_PUBLIC_URL = hub.url
    assert "not as a healthy navi" in doctor()["Public URL"]


def test_with_everything_down_it_reports_each_and_shows_no_password():
    nowhere = f"127.0.0.1:{free_port()}"
    with Stack(
        DATABASE_URL=f"postgres://navi:hunter2@{nowhere}/navi",
        REDIS_URL=f"redis://:hunter2@{nowhere}/0",
        SYNAPSE_SOURCE_URL=f"http://{nowhere}",
        SYNAPSE_SOURCE_API_KEY="hunter2",
        NAVI_PUBLIC_URL=f"http://{nowhere}",
    ) as stack:
        done = stack.manage("doctor", check=False)
    assert done.returncode == 1
    assert list(failures(done.stdout)) == ["Database", "Broker", "Model", "Hub", "Public URL"]
    assert "Connection refused" in failures(done.stdout)["Database"]
    assert "Traceback" not in done.stderr
    assert "hunter2" not in done.stdout + done.stderr
