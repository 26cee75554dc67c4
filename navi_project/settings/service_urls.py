"""Turns the URL of a service into what its library expects."""

from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

IMPLICIT_TLS_PORT = 465


def broker_url(redis_url: str) -> str:
    """The same Redis, spelled as Celery needs it. Without one, a broker in this process."""
    if not redis_url:
        return "memory://localhost"  # kombu warns of a URL with no host.
    parts = urlsplit(redis_url)
    options = dict(parse_qsl(parts.query))
    database = options.pop("db", "")
    if parts.scheme == "unix":
        options["virtual_host"] = database or "0"
        return f"redis+socket://{parts.netloc}{parts.path}?{urlencode(options)}"
    if parts.scheme == "rediss":
        # Celery accepts any certificate unless it is told otherwise.
        options.setdefault("ssl_cert_reqs", "required")
    path = f"/{database}" if database else parts.path
    return parts._replace(path=path, query=urlencode(options)).geturl()


def file_storage(place: str) -> dict[str, Any]:
    """An entry of Django's STORAGES, for a folder or an S3 bucket."""
    if "://" not in place:
        private = {"file_permissions_mode": 0o600, "directory_permissions_mode": 0o700}
        options = {"location": Path(place).expanduser().resolve(), **private}
        return {"BACKEND": "sessions_app.files.storage.SyncedFolder", "OPTIONS": options}
    parts = urlsplit(place)
    query = dict(parse_qsl(parts.query))
    if parts.scheme != "s3" or not parts.hostname or query.keys() - {"endpoint", "region"}:
        raise ValueError("must be a folder, or like s3://KEY:SECRET@BUCKET/PREFIX?endpoint=URL.")
    given = {
        "bucket_name": parts.hostname,
        "location": parts.path.strip("/"),
        "access_key": unquote(parts.username or ""),
        "secret_key": unquote(parts.password or ""),
        "endpoint_url": query.get("endpoint"),
        "region_name": query.get("region"),
    }
    # Up to this size, a file that is being read is held in memory.
    options = {"max_memory_size": 2**20} | {name: value for name, value in given.items() if value}
    return {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}


def email_settings(url: str) -> dict[str, Any]:
    """Django's EMAIL_ settings."""
    try:
        config = environ.Env.email_url_config(url)
    except (ValueError, ImproperlyConfigured):
        raise ValueError("must look like smtp+tls://user:password@host:587.") from None
    if urlsplit(url).scheme in ("smtps", "smtp+ssl"):
        config["EMAIL_PORT"] = config["EMAIL_PORT"] or IMPLICIT_TLS_PORT
    # This port speaks TLS from its first byte, while django-environ reads smtps:// as STARTTLS.
    if config["EMAIL_PORT"] == IMPLICIT_TLS_PORT:
        config |= {"EMAIL_USE_SSL": True, "EMAIL_USE_TLS": False}
    return {name: value for name, value in config.items() if value}
