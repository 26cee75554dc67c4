"""The one-time token with which an installation's first account, its admin, is made."""

import secrets

from django.db import transaction
from django.utils.crypto import constant_time_compare

from sessions_app.accounts import accounts, keys
from sessions_app.errors import Forbidden
from sessions_app.models import Role, SharedKey, User

KEY = "first_run"


def issue_token() -> str | None:
    """The same token in every process, or None once there is an account."""
    if User.objects.exists():
        SharedKey.objects.filter(name=KEY).delete()
        return None
    return keys.shared_key(KEY, lambda: secrets.token_urlsafe(32))


def admits(token: str) -> bool:
    key = SharedKey.objects.filter(name=KEY).first()
    return key is not None and constant_time_compare(key.value, token) and not User.objects.exists()


@transaction.atomic
def create_admin(*, token: str, username: str, password: str) -> User:
    """Raises ValidationError too, and the token then stays good."""
    # Of two requests at once, only one can delete the row.
    if not (admits(token) and SharedKey.objects.filter(name=KEY).delete()[0]):
        raise Forbidden("This link does not work any more.", code="dead_link")
    return accounts.create_user(username=username, role=Role.ADMIN, password=password)
