"""Keys that all of an installation's processes must agree on, and the change to a new one."""

from collections.abc import Callable, Iterator
from typing import Any

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.conf import settings
from django.db.models import QuerySet

from sessions_app import encryption, locks
from sessions_app.accounts import second_factor
from sessions_app.encryption import EncryptedTextField, digest_under, secret_keys
from sessions_app.models import SharedKey

LAST_KEYS = "last_keys"


def shared_key(name: str, generate: Callable[[], str]) -> str:
    defaults: dict[str, Any] = {"value": generate}
    return SharedKey.objects.get_or_create(name=name, defaults=defaults)[0].value


def adopt_secret_keys() -> bool:
    """At a process's start. False if the database holds a secret that it could not read.

    Every secret is tried only when the keys are not those of the last start. Their record is
    encrypted too, so from then on no process starts that lacks this one's SECRET_KEY.
    """
    ours = digest_under(settings.SECRET_KEY, "keys", "\n".join(secret_keys()))
    try:
        if _stored(LAST_KEYS) == ours:
            return True
    except InvalidToken:
        return False
    if not can_read_all():
        return False
    shared_key(encryption.DIGEST_KEY, _first_key)
    SharedKey.objects.update_or_create(name=LAST_KEYS, defaults={"value": ours})
    return can_read_all()  # Two first starts at once may have had different keys.


def can_read_all() -> bool:
    try:
        for rows, field in _encrypted():
            list(rows.values_list(field))
        second_factor.read_secrets()
    except InvalidToken:
        return False
    return True


def encrypt_anew() -> int:
    """Put every stored secret under SECRET_KEY, and count them. It is safe while navi runs."""
    count = second_factor.encrypt_anew()
    for rows, field in _encrypted():
        for pk in list(rows.values_list("pk", flat=True)):
            # Locked, or a credential that is renewed meanwhile would be replaced by the old one.
            with locks.writing():
                row = rows.filter(pk=pk)
                if value := row.select_for_update().values_list(field, flat=True).first():
                    count += row.update(**{field: value})
    return count


def _encrypted() -> Iterator[tuple[QuerySet[Any], str]]:
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if isinstance(field, EncryptedTextField):
                yield QuerySet(model), field.name


def _stored(name: str) -> str | None:
    return SharedKey.objects.filter(name=name).values_list("value", flat=True).first()


def _first_key() -> str:
    """A database of version 0.2 holds digests already, and the fingerprint of their key."""
    fingerprint = _stored("fingerprint")
    fitting = (key for key in secret_keys() if digest_under(key, "fingerprint", "") == fingerprint)
    return next(fitting, settings.SECRET_KEY)
