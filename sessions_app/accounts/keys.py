"""Keys that all of an installation's processes must agree on."""

from collections.abc import Callable
from typing import Any

from cryptography.fernet import InvalidToken

from sessions_app.encryption import keyed_digest
from sessions_app.models import SharedKey


def shared_key(name: str, generate: Callable[[], str]) -> str:
    defaults: dict[str, Any] = {"value": generate}
    return SharedKey.objects.get_or_create(name=name, defaults=defaults)[0].value


def secret_key_matches() -> bool:
    """Is SECRET_KEY the one that this database was first used with?"""
    fingerprint = keyed_digest("fingerprint", "")
    try:
        return shared_key("fingerprint", lambda: fingerprint) == fingerprint
    except InvalidToken:
        return False
