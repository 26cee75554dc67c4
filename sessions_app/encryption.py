"""Secrets at rest. Every key here derives from SECRET_KEY."""

import base64
from functools import lru_cache
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac


def keyed_digest(purpose: str, value: str | bytes) -> str:
    """Lets secrets be compared, but not guessed from a copy of the database."""
    return salted_hmac(f"navi.{purpose}", value, algorithm="sha256").hexdigest()


@lru_cache(maxsize=1)
def _cipher(secret_key: str) -> Fernet:
    key = salted_hmac("navi.encryption", "", secret=secret_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


# The gateway reads the secret of every hub target for each event.
@lru_cache(maxsize=4096)
def _decrypt(token: str, secret_key: str) -> str:
    return _cipher(secret_key).decrypt(token).decode()


class EncryptedTextField(models.TextField[str, str]):
    def get_prep_value(self, value: Any) -> Any:
        return value and _cipher(settings.SECRET_KEY).encrypt(value.encode()).decode()

    def from_db_value(self, value: str | None, *args: Any) -> str | None:
        return value and _decrypt(value, settings.SECRET_KEY)
