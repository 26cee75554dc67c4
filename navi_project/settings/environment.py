"""Reads the environment for the settings, and names the variable when a value is unusable."""

import ipaddress
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import environ
from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    # Not Env.str, which would read a key that begins with "$" as the name of another variable.
    return os.environ.get(name, "").strip() or default


def count(name: str, default: int) -> int:
    value = text(name)
    if not value:
        return default
    if not value.isdecimal() or int(value) < 1:
        raise ImproperlyConfigured(f"{name} must be a whole number above 0, not {value!r}.")
    return int(value)


def url(name: str, default: str = "") -> str:
    value = text(name, default).rstrip("/")
    parts = urlsplit(value)
    if value and not (parts.scheme in ("http", "https") and parts.hostname):
        raise ImproperlyConfigured(f"{name} must begin with http:// or https:// and name a host.")
    return value


def redis_url(name: str) -> str:
    value = text(name)
    if value and not value.startswith(("redis://", "rediss://", "unix://")):
        raise ImproperlyConfigured(f"{name} must begin with redis://, rediss:// or unix://.")
    return value


def broker_url(redis_url: str) -> str:
    """The same Redis, spelled as Celery needs it. Without one, a broker in this process."""
    if not redis_url:
        return "memory://"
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


def networks(name: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        return [
            ipaddress.ip_network(item, strict=False)
            for item in text(name).replace(",", " ").split()
        ]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must list addresses or networks: {error}.") from error


def time_zone(name: str) -> str:
    value = text(name, "UTC")
    try:
        return ZoneInfo(value).key
    except (ZoneInfoNotFoundError, ValueError):
        raise ImproperlyConfigured(f"{name} must be like Europe/Berlin, not {value!r}.") from None


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True, mode=0o700)
        if path.stat().st_mode & 0o077:
            path.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(f"NAVI_DATA_DIR cannot be used: {error}.") from error
    return path


def generated_key(path: Path) -> str:
    try:
        if not path.exists():
            _write_key(path)
        return path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"NAVI_DATA_DIR cannot be used: {error}.") from error


def _write_key(path: Path) -> None:
    # A link appears whole or not at all, so processes that start together agree on one key.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_urlsafe(48))
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)


def email(url: str) -> dict[str, Any]:
    """Django's EMAIL_ settings."""
    try:
        config = environ.Env.email_url_config(url) if url else {}
    except ValueError:
        config = {}
    if url and "EMAIL_BACKEND" not in config:
        raise ImproperlyConfigured("EMAIL_URL must look like smtp+tls://user:password@host:587.")
    return {name: value for name, value in config.items() if value}


def sender_of(email_url: str) -> str:
    """Most servers let an account send only under its own address."""
    account = email(email_url).get("EMAIL_HOST_USER", "")
    return str(account) if "@" in account else "navi@localhost"
