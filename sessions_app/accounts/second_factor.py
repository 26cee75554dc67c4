"""Codes from an authenticator app, and recovery codes. allauth keeps and checks them."""

from typing import Any

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session as Login
from django.db import transaction
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from sessions_app import encryption
from sessions_app.models import User
from sessions_app.workspaces import audit

APP, RECOVERY_CODES = Authenticator.Type.TOTP, Authenticator.Type.RECOVERY_CODES
ENCRYPTED = {APP: "secret", RECOVERY_CODES: "seed"}
"""Where allauth keeps what it has had the adapter encrypt, in each kind's `data`."""


class Adapter(DefaultMFAAdapter):
    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": "That code is wrong, or has been used already. Try the next one."
    }

    def get_totp_label(self, user: User) -> str:
        return f"{user.username} at {self.request.get_host()}"

    def encrypt(self, text: str) -> str:
        return encryption.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return encryption.decrypt(encrypted_text)


def is_on(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user, type=APP).exists())


def recovery_codes_left(user: User) -> int:
    codes = Authenticator.objects.filter(user=user, type=RECOVERY_CODES).first()
    return len(codes.wrap().get_unused_codes()) if codes else 0


@transaction.atomic
def reset(*, user: User) -> bool:
    """The operator's way in for someone who has lost both phone and codes. False if it was off."""
    was_on = bool(Authenticator.objects.filter(user=user).delete()[0])
    if was_on:
        audit.record_for_person(user, "second_factor.removed", user)
    return was_on


def read_secrets() -> list[str]:
    """Raises InvalidToken if none of the keys fits one."""
    rows = Authenticator.objects.values_list("type", "data")
    return [encryption.decrypt(data[ENCRYPTED[kind]]) for kind, data in rows]


@transaction.atomic
def encrypt_anew() -> int:
    rows = [*Authenticator.objects.select_for_update()]
    for row in rows:
        name = ENCRYPTED[row.type]
        row.data[name] = encryption.encrypt(encryption.decrypt(row.data[name]))
    return int(Authenticator.objects.bulk_update(rows, ["data"]))


@receiver(signals.authenticator_added)
def added(request: HttpRequest, user: User, authenticator: Authenticator, **kwargs: Any) -> None:
    if authenticator.type == APP:
        audit.record_for_person(user, "second_factor.added", user)
        _sign_out_elsewhere(request, user)


@receiver(signals.authenticator_removed)
def removed(user: User, authenticator: Authenticator, **kwargs: Any) -> None:
    if authenticator.type == APP:
        audit.record_for_person(user, "second_factor.removed", user)


@receiver(signals.authenticator_reset)
def codes_renewed(user: User, **kwargs: Any) -> None:
    audit.record_for_person(user, "second_factor.recovery_codes_renewed", user)


@receiver(signals.authentication_failed)
def refused(request: HttpRequest, user: User, **kwargs: Any) -> None:
    """Whoever typed it is past the first factor. The limit on tries keeps these entries few."""
    address = request.META.get("REMOTE_ADDR")
    audit.record(user.workspace, "second_factor.refused", user, address=address)


def _sign_out_elsewhere(request: HttpRequest, user: User) -> None:
    """Those logins were made without a code."""
    others = Login.objects.filter(expire_date__gt=timezone.now()).exclude(
        pk=request.session.session_key
    )
    theirs = [each.pk for each in others if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Login.objects.filter(pk__in=theirs).delete()
