"""The one settings module. docs/reference/configuration.md describes each variable."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured

from navi_project.settings import env_file, logs
from navi_project.settings import environment as env
from navi_project.web import openapi

django_stubs_ext.monkeypatch()

PACKAGE_DIR = Path(__file__).resolve().parents[1]
INSTALLED = (PACKAGE_DIR / "templates").is_dir()
BASE_DIR = PACKAGE_DIR if INSTALLED else PACKAGE_DIR.parent

env_file.load(default=Path(".env") if INSTALLED else BASE_DIR / ".env")

# navi

_default_data_dir = "~/.local/share/navi" if INSTALLED else str(BASE_DIR / "data")
NAVI_DATA_DIR = env.private_folder(
    Path(env.text("NAVI_DATA_DIR", _default_data_dir)).expanduser().resolve()
)
NAVI_PUBLIC_URL = env.url("NAVI_PUBLIC_URL")
NAVI_TRUSTED_PROXIES = env.networks("NAVI_TRUSTED_PROXIES")
NAVI_CONCURRENCY = env.count("NAVI_CONCURRENCY", 32)

NAVI_MODEL = env.text("NAVI_MODEL")
NAVI_DISPATCHER_MODEL = env.text("NAVI_DISPATCHER_MODEL")
NAVI_FALLBACK_MODELS = env.text("NAVI_FALLBACK_MODELS").replace(",", " ").split()
NAVI_MODEL_API_BASE = env.url("NAVI_MODEL_API_BASE")
NAVI_MODEL_API_KEY = env.text("NAVI_MODEL_API_KEY")
NAVI_MODEL_CONTEXT = env.count("NAVI_MODEL_CONTEXT", 0)
NAVI_MODEL_TIMEOUT = env.count("NAVI_MODEL_TIMEOUT", 120)

NAVI_MAX_BODY_BYTES = env.count("NAVI_MAX_BODY_BYTES", 5 * 1024 * 1024)
NAVI_MAX_BACKLOG = env.count("NAVI_MAX_BACKLOG", 50_000)
NAVI_RUN_MAX_MODEL_CALLS = env.count("NAVI_RUN_MAX_MODEL_CALLS", 25)
NAVI_RUN_MAX_SECONDS = env.count("NAVI_RUN_MAX_SECONDS", 15 * 60)
NAVI_RETRY_SECONDS = env.count("NAVI_RETRY_SECONDS", 60 * 60)
NAVI_LEASE_SECONDS = env.count("NAVI_LEASE_SECONDS", 12)
NAVI_KEEP_DAYS = env.count("NAVI_KEEP_DAYS", 0)

NAVI_METRICS_TOKEN = env.text("NAVI_METRICS_TOKEN")
NAVI_PUSH_ALLOW_PRIVATE = environ.Env().bool("NAVI_PUSH_ALLOW_PRIVATE", default=False)
NAVI_TELEGRAM_API_BASE = env.url("NAVI_TELEGRAM_API_BASE", "https://api.telegram.org")
NAVI_SLACK_API_BASE = env.url("NAVI_SLACK_API_BASE", "https://slack.com/api")

EMAIL_URL = env.text("EMAIL_URL")
globals().update(env.email(EMAIL_URL))
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = env.text("NAVI_EMAIL_FROM") or env.sender_of(EMAIL_URL)

SYNAPSE_SOURCE_URL = env.url("SYNAPSE_SOURCE_URL")
SYNAPSE_SOURCE_API_KEY = env.text("SYNAPSE_SOURCE_API_KEY")
SYNAPSE_SOURCE_NAME = env.text("SYNAPSE_SOURCE_NAME", "navi")
SYNAPSE_INGEST_PATH = env.text("SYNAPSE_INGEST_PATH", "/api/v1/events")

# These let sessions_app use what the apps above it offer, without importing them.
NAVI_TOOLS = {
    "notify": "synapse_app.tools.notify.tools",
    "synapse_instructions": "synapse_app.tools.instructions.tools",
    "list_profiles": "sessions_app.tools.profiles.list_tools",
    "switch_profile": "sessions_app.tools.profiles.switch_tools",
    "reply": "synapse_app.tools.reply.tools",
    "tgclient": "sessions_app.tools.tgclient.tools",
    "ssh_exec": "sessions_app.tools.ssh_exec.tools",
    "mcp": "sessions_app.tools.mcp.tools",
    "http": "sessions_app.tools.http.tools",
    "notes": "sessions_app.tools.notes.tools",
    "follow_up": "synapse_app.tools.follow_up.tools",
    "search_history": "synapse_app.tools.search_history.tools",
}
NAVI_TRANSPORTS = {
    "push": "sessions_app.notifications.transports.push.Push",
    "ntfy": "sessions_app.notifications.transports.ntfy.Ntfy",
    "telegram": "sessions_app.notifications.transports.telegram.Telegram",
    "email": "sessions_app.notifications.transports.email.Email",
    "apprise": "sessions_app.notifications.transports.apprise.Apprise",
    "hub": "synapse_app.outbound.hub.Hub",
}
NAVI_MEMORY_GUARD = "synapse_app.reactions.origins.may_remember"
NAVI_TURN_NOTES = "synapse_app.clock.follow_ups.in_words"
NAVI_TRIAL_DISPATCH = "synapse_app.routing.dispatcher.trial"
NAVI_RUN_GUARD = "synapse_app.reactions.gate.guard_run"
NAVI_TOOL_GUARD = "synapse_app.reactions.gate.guard_tool_call"

# The two shapes

DATABASE_URL = env.text("DATABASE_URL")
REDIS_URL = env.redis_url("REDIS_URL")
BROKER_URL = env.broker_url(REDIS_URL)
if REDIS_URL and not DATABASE_URL:
    raise ImproperlyConfigured("REDIS_URL needs DATABASE_URL: processes cannot share SQLite.")

_database: dict[str, Any]
if DATABASE_URL:
    if urlsplit(DATABASE_URL).scheme not in ("postgres", "postgresql"):
        raise ImproperlyConfigured("DATABASE_URL must begin with postgres://. Unset it for SQLite.")
    _database = environ.Env.db_url_config(DATABASE_URL) | {
        "ENGINE": "navi_project.postgresql",
        "CONN_HEALTH_CHECKS": True,
        # Such a cursor outlives its transaction, which PgBouncer's connections do not.
        "DISABLE_SERVER_SIDE_CURSORS": True,
        # A frozen process must let go of its locks before its leases run out. Its sessions that
        # wait for a lock give up first, or each in turn would get it and sit on it.
        "TRANSACTION_TIMEOUTS": {
            "idle_in_transaction_session_timeout": NAVI_LEASE_SECONDS * 800,
            "lock_timeout": NAVI_LEASE_SECONDS * 700,
        },
    }
    _database["OPTIONS"] = {
        "connect_timeout": 3,
        "tcp_user_timeout": 10_000,
        "pool": {
            "min_size": 2,
            "max_size": env.count("NAVI_DATABASE_POOL", 12),
            "timeout": 5,
            "reconnect_timeout": 4,
        },
    } | _database.get("OPTIONS", {})
else:
    _database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": NAVI_DATA_DIR / "navi.sqlite3",
        "OPTIONS": {
            # Each thread has its own page cache, which another's write empties, so it is small.
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-256"
            ),
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            # Each thread would keep 128 prepared statements, which come to tens of MB in all.
            "cached_statements": 0,
        },
    }
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

_layer: dict[str, Any]
if REDIS_URL:
    # The socket timeout has to outlast the layer's five-second blocking pop.
    _redis = {"address": REDIS_URL, "socket_timeout": 15, "max_connections": 1000}
    _layer = {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": {"hosts": [_redis]}}
else:
    _layer = {"BACKEND": "channels.layers.InMemoryChannelLayer", "CONFIG": {}}
_layer["CONFIG"]["capacity"] = 1000
CHANNEL_LAYERS = {"default": _layer}

# Security

SECRET_KEY = env.text("SECRET_KEY") or env.generated_key(NAVI_DATA_DIR / "secret_key")
DEBUG = environ.Env().bool("NAVI_DEBUG", default=False)

_public = urlsplit(NAVI_PUBLIC_URL.lower())
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = []
if _public.hostname:
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS.append(f"{_public.scheme}://{_public.netloc}")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
DATA_UPLOAD_MAX_MEMORY_SIZE = NAVI_MAX_BODY_BYTES

AUTH_USER_MODEL = "sessions_app.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False
AXES_USERNAME_CALLABLE = "sessions_app.pages.login.throttled_name"
AXES_LOCKOUT_CALLABLE = "sessions_app.pages.login.locked_out"

# REST

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "sessions_app.api.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["sessions_app.api.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "sessions_app.api.pagination.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "sessions_app.api.schema.AutoSchema",
    "EXCEPTION_HANDLER": "sessions_app.api.errors.handle",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = openapi.SETTINGS

# Django

INSTALLED_APPS = [
    "navi_project",
    "synapse_app",
    "sessions_app",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "navi_project.web.csp.content_security_policy",
    "servestatic.middleware.ServeStaticMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "sessions_app.pages.middleware.PageMiddleware",
    "sessions_app.pages.middleware.SubmitOnceMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "navi_project.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "sessions_app.pages.context_processors.counts",
            ]
        },
    }
]
LOGIN_URL = "/app/login"
LOGIN_REDIRECT_URL = "/app/"

# Static files are served from where they lie, so there is no collectstatic step.
STATIC_URL = "/static/"
STATICFILES_DIRS = [BASE_DIR / "static"]
SERVESTATIC_USE_FINDERS = True

TIME_ZONE = env.time_zone("NAVI_TIME_ZONE")
USE_I18N = False

LOGGING = logs.configure(
    level=env.text("NAVI_LOG_LEVEL", "INFO").upper(), style=env.text("NAVI_LOG_FORMAT").lower()
)
