"""Secrets at rest, and what else derives from SECRET_KEY.

SECRET_KEY encrypts and signs. While it is being rotated, SECRET_KEY_FALLBACKS can still read.
"""

import base64
from functools import lru_cache
from typing import Any

from cryptography.fernet import Fernet, MultiFernet
from django.apps import apps
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

DIGEST_KEY = "digests"
"""The name of the SharedKey behind `keyed_digest`."""


def secret_keys() -> tuple[str, ...]:
    return (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


def digest_under(key: str, purpose: str, value: str | bytes) -> str:
    return salted_hmac(f"navi.{purpose}", value, secret=key, algorithm="sha256").hexdigest()


def keyed_digest(purpose: str, value: str | bytes) -> str:
    """Lets secrets be compared, but not guessed from a copy of the database.

    It outlasts a rotation, so it may be stored. What proves a right takes `signatures` instead.
    """
    return digest_under(_digest_key(secret_keys()), purpose, value)


def signatures(purpose: str, value: str) -> list[str]:
    """Hand out the first, and accept any. A retired key's are worthless."""
    return [digest_under(key, purpose, value) for key in secret_keys()]


def encrypt(text: str) -> str:
    return _cipher(secret_keys()).encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    """Raises InvalidToken if none of the keys fits."""
    return _decrypt(token, secret_keys())


@lru_cache(maxsize=1)
def _digest_key(keys: tuple[str, ...]) -> str:
    """The database's first key, which its first start has stored there, encrypted."""
    stored = apps.get_model("sessions_app", "SharedKey").objects.filter(name=DIGEST_KEY)
    return stored.values_list("value", flat=True).first() or keys[0]


@lru_cache(maxsize=1)
def _cipher(keys: tuple[str, ...]) -> MultiFernet:
    derived = (bytes.fromhex(digest_under(key, "encryption", "")) for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in derived])


# The gateway reads the secret of every hub target for each event.
@lru_cache(maxsize=4096)
def _decrypt(token: str, keys: tuple[str, ...]) -> str:
    return _cipher(keys).decrypt(token).decode()


class EncryptedTextField(models.TextField[str, str]):
    """A rotation finds every field of this type by itself."""

    def get_prep_value(self, value: Any) -> Any:
        return value and encrypt(value)

    def from_db_value(self, value: str | None, *args: Any) -> str | None:
        return value and decrypt(value)
