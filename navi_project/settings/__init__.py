"""The one settings module. docs/reference/configuration.md describes each variable."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from navi_project.settings import data_folder, logs, service_urls
from navi_project.settings.environment import (
    Env,
    count,
    networks,
    postgres_url,
    prices,
    redis_url,
    time_zone,
    web_url,
    words,
)
from navi_project.web import openapi

django_stubs_ext.monkeypatch()

PACKAGE_DIR = Path(__file__).resolve().parents[1]
INSTALLED = (PACKAGE_DIR / "templates").is_dir()
BASE_DIR = PACKAGE_DIR if INSTALLED else PACKAGE_DIR.parent

env = Env()
env.load_file(default=Path(".env") if INSTALLED else BASE_DIR / ".env")

# navi

_default_data_dir = "~/.local/share/navi" if INSTALLED else str(BASE_DIR / "data")
NAVI_DATA_DIR = data_folder.make_private(
    Path(env.str("NAVI_DATA_DIR", _default_data_dir)).expanduser().resolve()
)
NAVI_PUBLIC_URL = env("NAVI_PUBLIC_URL", web_url)
NAVI_TRUSTED_PROXIES = env("NAVI_TRUSTED_PROXIES", networks, [])
NAVI_CONCURRENCY = env("NAVI_CONCURRENCY", count, 32)
NAVI_MCP_PROGRAMS = env("NAVI_MCP_PROGRAMS", count, 10)

NAVI_MODEL = env.str("NAVI_MODEL")
NAVI_DISPATCHER_MODEL = env.str("NAVI_DISPATCHER_MODEL")
NAVI_FALLBACK_MODELS = env("NAVI_FALLBACK_MODELS", words, [])
NAVI_MODEL_API_BASE = env("NAVI_MODEL_API_BASE", web_url)
NAVI_MODEL_API_KEY = env.str("NAVI_MODEL_API_KEY")
NAVI_MODEL_CONTEXT = env("NAVI_MODEL_CONTEXT", count, 0)
NAVI_MODEL_PRICES = env("NAVI_MODEL_PRICES", prices, {})
NAVI_MODEL_TIMEOUT = env("NAVI_MODEL_TIMEOUT", count, 120)
NAVI_TRANSCRIPTION_MODEL = env.str("NAVI_TRANSCRIPTION_MODEL")
NAVI_TRANSCRIPTION_API_BASE = env("NAVI_TRANSCRIPTION_API_BASE", web_url)
NAVI_TRANSCRIPTION_API_KEY = env.str("NAVI_TRANSCRIPTION_API_KEY")

NAVI_MAX_BODY_BYTES = env("NAVI_MAX_BODY_BYTES", count, 5 * 1024 * 1024)
NAVI_MAX_BACKLOG = env("NAVI_MAX_BACKLOG", count, 50_000)
NAVI_RUN_MAX_MODEL_CALLS = env("NAVI_RUN_MAX_MODEL_CALLS", count, 25)
NAVI_RUN_MAX_SECONDS = env("NAVI_RUN_MAX_SECONDS", count, 15 * 60)
NAVI_RETRY_SECONDS = env("NAVI_RETRY_SECONDS", count, 60 * 60)
NAVI_LEASE_SECONDS = env("NAVI_LEASE_SECONDS", count, 12)
NAVI_KEEP_DAYS = env("NAVI_KEEP_DAYS", count, 0)
NAVI_AUDIT_KEEP_DAYS = env("NAVI_AUDIT_KEEP_DAYS", count, 0)

STORAGES = {
    "default": env(
        "NAVI_FILE_STORAGE",
        service_urls.file_storage,
        service_urls.file_storage(str(NAVI_DATA_DIR / "files")),
    ),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

NAVI_METRICS_TOKEN = env.str("NAVI_METRICS_TOKEN")
NAVI_NTFY_URL = env("NAVI_NTFY_URL", web_url, "")
NAVI_PUSH_ALLOW_PRIVATE = env.bool("NAVI_PUSH_ALLOW_PRIVATE", default=False)
NAVI_TELEGRAM_API_BASE = env("NAVI_TELEGRAM_API_BASE", web_url, "https://api.telegram.org")
NAVI_SLACK_API_BASE = env("NAVI_SLACK_API_BASE", web_url, "https://slack.com/api")

EMAIL_URL = env.str("EMAIL_URL")
_email = env("EMAIL_URL", service_urls.email_settings, {})
globals().update(_email)
EMAIL_TIMEOUT = 10
# Most servers let an account send only under its own address.
_account = _email.get("EMAIL_HOST_USER", "")
DEFAULT_FROM_EMAIL = env.str("NAVI_EMAIL_FROM", _account if "@" in _account else "navi@localhost")

SYNAPSE_SOURCE_URL = env("SYNAPSE_SOURCE_URL", web_url)
SYNAPSE_SOURCE_API_KEY = env.str("SYNAPSE_SOURCE_API_KEY")
SYNAPSE_SOURCE_NAME = env.str("SYNAPSE_SOURCE_NAME", "navi")
SYNAPSE_INGEST_PATH = env.str("SYNAPSE_INGEST_PATH", "/api/v1/events")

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
    "slack": "sessions_app.notifications.transports.slack.Slack",
    "hub": "synapse_app.outbound.hub.Hub",
    "chat": "synapse_app.outbound.chat_notices.ChatNotice",
}
NAVI_TARGET_NAMES = "synapse_app.targets.targets.names_by_party"
NAVI_TURN_NOTES = "synapse_app.clock.agenda.in_words"
NAVI_ALERT_HAS_RESOLVED = "synapse_app.reactions.resolutions.has_resolved"
NAVI_CALL_TO_ANSWER = "synapse_app.tools.reminders.call_to_answer"
NAVI_TRIAL_DISPATCH = "synapse_app.routing.dispatcher.trial"
# What a notification can ask, by name: each is a sessions_app.notifications.questions.Question.
NAVI_QUESTIONS = {
    "page": "sessions_app.on_call.acknowledgements.QUESTION",
    "review": "synapse_app.reviews.answers.on_the_phone",
}
NAVI_RUN_GUARD = "synapse_app.reactions.gate.guard_run"
NAVI_TOOL_GUARD = "synapse_app.reactions.gate.guard_tool_call"

# The two shapes

DATABASE_URL = env("DATABASE_URL", postgres_url)
REDIS_URL = env("REDIS_URL", redis_url)
BROKER_URL = service_urls.broker_url(REDIS_URL)
if REDIS_URL and not DATABASE_URL:
    raise ImproperlyConfigured("REDIS_URL needs DATABASE_URL: processes cannot share SQLite.")

_database: dict[str, Any]
if DATABASE_URL:
    _database = env.db_url_config(DATABASE_URL) | {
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
            "max_size": env("NAVI_DATABASE_POOL", count, 12),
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
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-256;"
                "PRAGMA secure_delete=ON"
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

CACHES = {
    # For what all processes must agree on. A full cache would drop the counts of wrong codes.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "navi_cache",
        "OPTIONS": {"MAX_ENTRIES": 10_000},
    },
    "process": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

# Security

NAVI_KEY_FILE = None if env.str("SECRET_KEY") else NAVI_DATA_DIR / "secret_key"
_keys = data_folder.generated_keys(NAVI_KEY_FILE) if NAVI_KEY_FILE else [env.str("SECRET_KEY")]
SECRET_KEY = _keys[0]
# A key may hold commas and spaces, so only a line break parts two of them.
SECRET_KEY_FALLBACKS = [*_keys[1:], *env.str("SECRET_KEY_FALLBACKS").splitlines()]
DEBUG = env.bool("NAVI_DEBUG", default=False)

_public = urlsplit(NAVI_PUBLIC_URL.lower())
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = []
if _public.hostname:
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS.append(f"{_public.scheme}://{_public.netloc}")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
DATA_UPLOAD_MAX_MEMORY_SIZE = NAVI_MAX_BODY_BYTES
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],  # which covers WebSockets to the same host
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "frame-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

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

# Single sign-on and the second factor

NAVI_OIDC_ISSUER = env("NAVI_OIDC_ISSUER", web_url)
NAVI_OIDC_CLIENT_ID = env.str("NAVI_OIDC_CLIENT_ID")
NAVI_OIDC_CLIENT_SECRET = env.str("NAVI_OIDC_CLIENT_SECRET")
NAVI_OIDC_INVITED_ONLY = env.bool("NAVI_OIDC_INVITED_ONLY", default=False)
if bool(NAVI_OIDC_ISSUER) != bool(NAVI_OIDC_CLIENT_ID):
    raise ImproperlyConfigured("Set both NAVI_OIDC_ISSUER and NAVI_OIDC_CLIENT_ID, or neither.")

ACCOUNT_ADAPTER = "sessions_app.pages.allauth_adapters.Accounts"
ACCOUNT_DEFAULT_HTTP_PROTOCOL = _public.scheme or "http"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_RATE_LIMITS = {"login_failed": "5/15m/key"}
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
SOCIALACCOUNT_ADAPTER = "sessions_app.pages.allauth_adapters.SignOn"
MFA_ADAPTER = "sessions_app.accounts.second_factor.Adapter"
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_TOTP_ISSUER = "navi"
MFA_TOTP_TOLERANCE = 1  # steps of 30 seconds, for a slow typist or a clock that is a little off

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
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "axes",
    "csp",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "sessions_app.workspaces.web_door.middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "sessions_app.pages.middleware.PageMiddleware",
    "sessions_app.pages.workspaces.WorkspaceMiddleware",
    "sessions_app.pages.middleware.SubmitOnceMiddleware",
    "allauth.account.middleware.AccountMiddleware",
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
                "sessions_app.pages.context_processors.workspace",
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

TIME_ZONE = env("NAVI_TIME_ZONE", time_zone, "UTC")
USE_I18N = False

LOGGING = logs.configure(
    level=env.str("NAVI_LOG_LEVEL", "INFO").upper(), style=env.str("NAVI_LOG_FORMAT").lower()
)
