"""Accounts and their API tokens."""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.errors import Forbidden, Refusal
from sessions_app.models import ApiToken, Role, User, Workspace
from sessions_app.workspaces import audit

MAX_TOKEN_DAYS = 3650


@transaction.atomic
def create_user(*, username: str, role: str, password: str | None) -> User:
    """Raises ValidationError. An account with no password can use API tokens only."""
    is_admin = role == Role.ADMIN
    user = User(username=username.strip(), role=role, is_staff=is_admin, is_superuser=is_admin)
    if password is not None:
        validate_password(password, user)
    user.set_password(password)
    user.full_clean()
    user.save()
    audit.record_for_person(user, "account.created", user, role=role)
    return user


def named(username: str) -> User:
    try:
        return User.objects.get_by_natural_key(username)
    except User.DoesNotExist:
        raise Refusal(f"There is no account named “{username}”. `add_user` makes one.") from None


@transaction.atomic
def issue_token(
    *,
    user: User,
    name: str = "",
    scopes: Collection[str] = ApiToken.Scope.values,
    days: int | None = None,
    only_in: Workspace | None = None,
    maker: ApiToken | None = None,
) -> tuple[ApiToken, str]:
    """Returns its secret too. Only a hash of that is kept, so it cannot be shown again.

    `maker` is the token that asks for it. The new one gets no more scopes or time than that has.
    """
    if days is not None and not 1 <= days <= MAX_TOKEN_DAYS:
        raise Refusal(f"A token lasts for 1 to {MAX_TOKEN_DAYS:,} days.", field="days")
    if maker and (lacking := sorted({*scopes} - {*maker.scopes})):
        message = f"This token lacks the scope “{lacking[0]}”, so it cannot pass it on."
        raise Forbidden(message, code="scope", field="scopes")
    ends = [timezone.now() + timedelta(days) if days else None, maker.expires_at if maker else None]
    secret = f"navi_{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(
        user=user,
        name=name,
        scopes=[scope for scope in ApiToken.Scope.values if scope in scopes],
        expires_at=min(filter(None, ends), default=None),
        only_in=only_in,
        prefix=secret[:10],
        digest=_digest(secret),
    )
    audit.record_for_person(user, "token.created", token, id=token.pk, scopes=token.scopes)
    return token, secret


def create_token(**fields: Any) -> str:
    """As `issue_token`, for a caller that needs only the secret."""
    return issue_token(**fields)[1]


@transaction.atomic
def revoke_token(*, token: ApiToken) -> None:
    if ApiToken.objects.filter(pk=token.pk).delete()[0]:
        audit.record_for_person(token.user, "token.revoked", token, id=token.pk, of=token.user)


def find_token(token: str) -> ApiToken | None:
    tokens = _unexpired().filter(digest=_digest(token), user__is_active=True)
    found = tokens.select_related("user").first()
    if found is None:
        return None
    now = timezone.now()
    if not found.last_used_at or now - found.last_used_at > timedelta(minutes=1):
        tokens.update(last_used_at=now)
    return found


def valid_tokens(tokens: Iterable[str]) -> list[str]:
    """Those of these API tokens that still work. This does not count as a use of them."""
    by_digest = {_digest(token): token for token in tokens}
    found = _unexpired().filter(digest__in=by_digest).values_list("digest", flat=True)
    return [by_digest[digest] for digest in found]


def _unexpired() -> QuerySet[ApiToken]:
    return ApiToken.objects.exclude(expires_at__lte=timezone.now())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
