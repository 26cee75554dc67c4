from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
import structlog
from django.conf import settings as conf
from django.core.management import call_command
from django.db import connection
from django.utils import timezone
from hypothesis import settings as hypothesis_settings

from agents.scripted import ScriptedModel
from sessions_app.connections import mcp_servers
from sessions_app.models import Workspace
from sessions_app.workspaces import workspaces
from synapse_app.preferences import user_settings
from tests import acts
from tests.factories import TargetFactory, UserFactory
from tests.forks import ForkedStack
from tests.servers.bot_api import bot_api
from tests.servers.hub import hub as hub_server
from tests.stack import ROOT, model_variables, redis_server

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


# Tests that wait go first, then the long ones, so that no core is left idle at the end.
FIRST = [
    *("upgrade", "browser", "e2e", "navi_project", "sessions_app", "agents"),
    *("test_forms.py", "test_isolation.py", "test_schema.py"),
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    def turn(item):
        part = item.path.relative_to(ROOT / "tests").parts[0]
        return FIRST.index(part) if part in FIRST else len(FIRST)

    items.sort(key=turn)


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """The settings name a database for each process already, and live processes look for that."""


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Workspaces count from elsewhere than people, so that no test passes by mixing the two up."""
    with django_db_blocker.unblock():
        Workspace.objects.bulk_create(Workspace(slug=f"spent-{n}") for n in range(500))
        Workspace.objects.all().delete()


@pytest.fixture(autouse=True)
def no_kept_servers():
    """The next test's connection may get the same id."""
    yield
    mcp_servers.pool.end()


@pytest.fixture(scope="session")
def model_server():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def model(model_server, settings):
    """The scripted model, configured as navi's. It is reached through the real litellm."""
    model_server.reset()
    settings.NAVI_MODEL = model_server.name
    settings.NAVI_MODEL_API_BASE = model_server.url
    settings.NAVI_MODEL_API_KEY = model_server.model.api_key
    return model_server


@pytest.fixture
def hub(settings):
    with hub_server() as server:
        settings.SYNAPSE_SOURCE_URL = server.url
        settings.SYNAPSE_SOURCE_API_KEY = server.key
        yield server


@pytest.fixture
def telegram(settings):
    """The loopback Bot API, configured as navi's, and a public address to register with it."""
    with bot_api() as server:
        settings.NAVI_TELEGRAM_API_BASE = server.url
        settings.NAVI_PUBLIC_URL = "https://navi.example"
        yield server


@pytest.fixture
def user(db):
    """A regular user with reactions on."""
    account = UserFactory()
    acts.configure(account, reactions_enabled=True)
    return account


@pytest.fixture
def admin(db):
    """An admin with reactions on."""
    account = UserFactory(admin=True)
    acts.configure(account, reactions_enabled=True)
    return account


@pytest.fixture
def team(user):
    """A shared workspace with reactions on, which `user` owns."""
    workspace = workspaces.create(by=user, name="Ops")
    user_settings.update(workspace=workspace, editor=user, reactions_enabled=True)
    return workspace


@pytest.fixture
def target(user):
    return TargetFactory(workspace=user.workspace)


@pytest.fixture
def admin_target(admin):
    return TargetFactory(workspace=admin.workspace)


@pytest.fixture
def clock(monkeypatch):
    """Sets or advances the time that Django tells. It goes on running from there."""

    class LikeDatetime(type):
        def __instancecheck__(cls, value):
            return isinstance(value, datetime)

    class Clock(datetime, metaclass=LikeDatetime):
        offset = timedelta()

        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + cls.offset

        @classmethod
        def set(cls, moment):
            cls.offset = datetime.fromisoformat(moment) - datetime.now(UTC)

        @classmethod
        def advance(cls, **span):
            cls.offset += timedelta(**span)

    monkeypatch.setattr(timezone, "datetime", Clock)
    return Clock


@pytest.fixture
def logs():
    with structlog.testing.capture_logs() as entries:
        yield entries


@pytest.fixture(scope="module")
def live_variables():
    """A module overrides this to give its live processes more environment variables."""
    return {}


@pytest.fixture(scope="module")
def live_processes(django_db_setup, django_db_blocker, model_server, live_variables):
    variables = model_variables(model_server) | live_variables
    variables |= {"SECRET_KEY": conf.SECRET_KEY, "NAVI_DATA_DIR": str(conf.NAVI_DATA_DIR)}
    with ExitStack() as cleanup:
        if conf.DATABASE_URL:
            name = connection.settings_dict["NAME"]
            variables["DATABASE_URL"] = urlsplit(conf.DATABASE_URL)._replace(path=name).geturl()
        if conf.REDIS_URL:
            variables["REDIS_URL"] = cleanup.enter_context(redis_server())
        yield cleanup.enter_context(ForkedStack(**variables)).start()
    # The worker goes on writing, its heartbeat for one, after the last test's tables were emptied.
    with django_db_blocker.unblock():
        call_command("flush", interactive=False, reset_sequences=False)


@pytest.fixture
def live(live_processes, transactional_db, model):
    """Real processes on the tests' own database: a cluster if the suite runs on one.

    Every test of a module that uses it shares them, and their worker takes any row that is due.
    """
    seen = len(live_processes.log)
    yield live_processes
    print(live_processes.log[seen:])
