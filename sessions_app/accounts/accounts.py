"""Accounts and their API tokens."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.utils import timezone

from sessions_app.errors import Refusal
from sessions_app.models import ApiToken, Role, User, Workspace


def create_user(*, username: str, role: str, password: str | None) -> User:
    """Raises ValidationError. An account with no password can use API tokens only."""
    is_admin = role == Role.ADMIN
    user = User(username=username.strip(), role=role, is_staff=is_admin, is_superuser=is_admin)
    if password is not None:
        validate_password(password, user)
    user.set_password(password)
    user.full_clean()
    user.save()
    return user


def named(username: str) -> User:
    try:
        return User.objects.get_by_natural_key(username)
    except User.DoesNotExist:
        raise Refusal(f"There is no account named “{username}”. `add_user` makes one.") from None


def create_token(*, user: User, name: str = "", only_in: Workspace | None = None) -> str:
    """Returns the token. Only its hash is kept, so it cannot be shown again."""
    token = f"navi_{secrets.token_urlsafe(32)}"
    ApiToken.objects.create(
        user=user, name=name, only_in=only_in, prefix=token[:10], digest=_digest(token)
    )
    return token


def find_token(token: str) -> ApiToken | None:
    tokens = ApiToken.objects.filter(digest=_digest(token), user__is_active=True)
    found = tokens.select_related("user").first()
    if found is None:
        return None
    now = timezone.now()
    if not found.last_used_at or now - found.last_used_at > timedelta(minutes=1):
        tokens.update(last_used_at=now)
    return found


def valid_tokens(tokens: Iterable[str]) -> list[str]:
    """Those of these API tokens that exist. This does not count as a use of them."""
    by_digest = {_digest(token): token for token in tokens}
    found = ApiToken.objects.filter(digest__in=by_digest).values_list("digest", flat=True)
    return [by_digest[digest] for digest in found]


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
