"""The checks of `doctor`. They change nothing, and each failure says what to do."""

from collections.abc import Iterator
from contextlib import suppress

import httpx2
import psycopg
import redis
from django.conf import settings
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from agents.tools import ToolError
from navi_project.operations import storage
from navi_project.server import own_server
from sessions_app.accounts import keys
from sessions_app.files import storage as file_storage
from sessions_app.models import SharedKey
from sessions_app.providers import catalogue, probes
from sessions_app.providers.probes import Finding
from sessions_app.queue import worker
from synapse_app.models import OutboxEvent
from synapse_app.outbound import hub

TIMEOUT_SECONDS = 5
GATEWAY_ERRORS = (502, 503, 504)


def examine(*, with_model: bool) -> Iterator[Finding]:
    readable = False
    try:
        yield _database()
        yield (migrations := _migrations())
        if readable := migrations.ok:
            yield _secret_key()
            yield (stores := _storage())
            # A worker's heartbeat is a write too, so it would only look dead.
            if stores.ok:
                yield _files()
                yield _worker()
    except (Error, psycopg.Error) as error:
        readable = False
        yield _database_failure(error)
    yield _broker()
    yield from _profiles()
    if with_model:
        yield from probes.examine()
    yield _hub(outbox_readable=readable)
    yield _public_url()


def _database() -> Finding:
    if connection.vendor == "postgresql":
        # Past the pool, which would only say that it got no connection in time.
        psycopg.connect(**connection.get_connection_params()).close()
    connection.ensure_connection()
    version = ".".join(map(str, connection.get_database_version()))
    name = connection.settings_dict["NAME"]
    return Finding("Database", True, f"{connection.display_name} {version}, {name}.")


def _database_failure(error: Exception) -> Finding:
    if storage.disk_is_full():
        return _full_disk()
    if settings.DATABASE_URL:
        remedy = "Start PostgreSQL, and check the host, name and password in DATABASE_URL."
    else:
        remedy = (
            f"Check the free space and rights of {settings.NAVI_DATA_DIR}, or restore a backup."
        )
    cause = str(error).partition("\n")[0]
    return Finding("Database", False, cause, f"{remedy} What needs it was not checked.")


def _migrations() -> Finding:
    executor = MigrationExecutor(connection)
    if plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        remedy = "Start `serve`, which applies them, and run `doctor` again."
        return Finding("Migrations", False, f"{len(plan)} are not applied.", remedy)
    return Finding("Migrations", True, "All are applied.")


def _secret_key() -> Finding:
    if not SharedKey.objects.exists():
        return Finding("SECRET_KEY", True, "The database will adopt it at the first start.")
    if keys.can_read_all():
        return Finding("SECRET_KEY", True, "It opens every stored secret.")
    remedy = "Set SECRET_KEY to that key. A generated one is in the first host's file secret_key."
    return Finding("SECRET_KEY", False, "The database holds secrets under another key.", remedy)


def _storage() -> Finding:
    if storage.disk_is_full():
        return _full_disk()
    try:
        storage.try_writing()
    except Error as error:
        cause = str(error).partition("\n")[0]
        remedy = "Check that the database has free space, and that it is not read-only or locked."
        return Finding("Storage", False, f"No event can be stored: {cause}.", remedy)
    return Finding("Storage", True, "The database takes writes.")


def _files() -> Finding:
    try:
        file_storage.check()
    except ToolError as error:
        remedy = "Check NAVI_FILE_STORAGE, and the rights and the free space of that place."
        return Finding("Files", False, str(error), remedy)
    return Finding("Files", True, "Their storage takes writes.")


def _full_disk() -> Finding:
    detail = f"The disk of {settings.NAVI_DATA_DIR} is full, so events cannot be stored."
    remedy = "Free some space there. Then `prune`, or set NAVI_KEEP_DAYS, to stop the growth."
    return Finding("Storage", False, detail, remedy)


def _worker() -> Finding:
    if slots := list(worker.alive().values_list("concurrency", flat=True)):
        return Finding("Worker", True, f"{len(slots)} alive, for {sum(slots)} reactions at once.")
    remedy = "Start `worker`." if settings.REDIS_URL else "Start `serve`, which runs the worker."
    return Finding("Worker", False, "None is alive, so events are not worked on.", remedy)


def _broker() -> Finding:
    if not settings.REDIS_URL:
        return Finding("Broker", True, "None is needed: the worker runs inside `serve`.")
    timeouts = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": TIMEOUT_SECONDS}
    try:
        with redis.Redis.from_url(settings.REDIS_URL, **timeouts) as broker:
            broker.ping()
    except (redis.RedisError, ValueError) as error:
        remedy = "Start Redis, and check REDIS_URL. Until then, pages do not update live."
        return Finding("Broker", False, str(error), remedy)
    return Finding("Broker", True, "Redis answers.")


def _profiles() -> list[Finding]:
    remedy = "Correct or remove the file, and restart navi."
    problems = [Finding("Profiles", False, each.msg, remedy) for each in catalogue.check_profiles()]
    return problems or [Finding("Profiles", True, f"{', '.join(catalogue.profiles())}.")]


def _hub(*, outbox_readable: bool) -> Finding:
    if not (settings.SYNAPSE_SOURCE_URL or settings.SYNAPSE_SOURCE_API_KEY):
        return Finding("Hub", True, "Not configured, so navi sends no events of its own.")
    remedy = "Check SYNAPSE_SOURCE_URL, SYNAPSE_SOURCE_API_KEY and SYNAPSE_INGEST_PATH."
    if not hub.source_ready():
        return Finding("Hub", False, "Only one of its URL and its key is set.", remedy)
    try:
        answer = httpx2.head(settings.SYNAPSE_SOURCE_URL, timeout=TIMEOUT_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return Finding("Hub", False, f"No answer: {error}.", remedy)
    if answer.status_code in GATEWAY_ERRORS:
        return Finding("Hub", False, f"It answers {answer.status_code}.", "Start the hub.")
    # Only an event can test the key, so the last one that was tried has to tell.
    untried = {"status": OutboxEvent.Status.QUEUED, "detail": ""}
    last = OutboxEvent.objects.exclude(**untried).last() if outbox_readable else None
    if last is None:
        return Finding("Hub", True, "It answers. No event has tested the key yet.")
    if last.status == OutboxEvent.Status.DELIVERED:
        return Finding("Hub", True, "It answers, and took navi's last event.")
    remedy += " Then retry the failed outbox events in the admin."
    return Finding("Hub", False, f"It did not take navi's last event. {last.detail}", remedy)


def _public_url() -> Finding:
    if not (url := settings.NAVI_PUBLIC_URL):
        return Finding("Public URL", True, "Not set, so navi's pages open on localhost only.")
    remedy = "Check that `serve` runs, and that NAVI_PUBLIC_URL leads to it: DNS, TLS, proxy."
    try:
        with own_server.client() as client:
            answer = client.get(f"{url}/healthz")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return Finding("Public URL", False, f"No answer from {url}: {error}.", remedy)
    with suppress(ValueError):
        if answer.json() == {"ok": True}:
            return Finding("Public URL", True, f"{url} answers as a healthy navi.")
    detail = f"{url}/healthz answers {answer.status_code}, and not as a healthy navi."
    return Finding("Public URL", False, detail, remedy)
