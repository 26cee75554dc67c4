"""Single sign-on: which account belongs to the person whom the OIDC provider vouches for."""

import hashlib
import re
from itertools import chain, count
from typing import Any

from allauth.socialaccount import signals
from allauth.socialaccount.models import SocialAccount, SocialLogin
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import receiver
from django.http import HttpRequest

from sessions_app import locks
from sessions_app.accounts import accounts
from sessions_app.errors import Conflict, Forbidden
from sessions_app.models import Membership, Role, User
from sessions_app.workspaces import audit, invitations

PROVIDER = "oidc"
LONGEST_NAME = 40


def is_configured() -> bool:
    return bool(settings.NAVI_OIDC_ISSUER)


def uid_of(subject: str) -> str:
    """A subject is unique only at its issuer. After a change of provider it opens nothing."""
    return f"{_issuer_tag()}{subject}"


def links_of(user: User) -> QuerySet[SocialAccount]:
    return SocialAccount.objects.filter(user=user, uid__startswith=_issuer_tag())


def admit(request: HttpRequest, login: SocialLogin, *, invitation: str) -> Membership | None:
    """Link someone who signs on for the first time to their account, or to a new one.

    A new account is a regular one, and a member of nothing. Only where it takes an invitation to
    make one, that is used up, and its membership returned. Raises a Refusal.
    """
    address = next((each.email for each in login.email_addresses if each.verified), "")
    with locks.named(0, "sign-on"):
        login.lookup()  # A second tab may have been quicker.
        if login.is_existing:
            return None
        known = _account_at(address)
        user = known or _new_account(login, address, is_invited=bool(invitation))
        login.connect(request, user)
        if settings.NAVI_OIDC_INVITED_ONLY and not known:
            return invitations.accept(token=invitation, user=user)
    return None


@transaction.atomic
def unlink(*, link: SocialAccount) -> None:
    if SocialAccount.objects.filter(pk=link.pk).delete()[0]:
        audit.record_for_person(link.user, "sign_on.unlinked", link.user)


def unlink_own(*, user: User) -> None:
    if not user.has_usable_password():
        raise Conflict("You have no password, so you could not sign in again.", code="no_password")
    for link in links_of(user):
        unlink(link=link)


@receiver(signals.social_account_added)
def linked(sociallogin: SocialLogin, **kwargs: Any) -> None:
    user = sociallogin.user
    audit.record_for_person(user, "sign_on.linked", user, by=user)


def _account_at(address: str) -> User | None:
    """An account's address is trusted, since only a superuser or the provider can set it.

    One that is linked already stays with that person: providers give addresses out again.
    """
    found = [*User.objects.filter(email__iexact=address)[:2]] if address else []
    return found[0] if len(found) == 1 and not links_of(found[0]).exists() else None


def _new_account(login: SocialLogin, address: str, *, is_invited: bool) -> User:
    if not User.objects.exists():
        raise Forbidden("Create the admin first, by the link that navi printed when it started.")
    if settings.NAVI_OIDC_INVITED_ONLY and not is_invited:
        raise Forbidden("You have no account here. Ask for an invitation, and open its link.")
    name = _free_name(login.user.username or login.user.email.partition("@")[0])
    user = accounts.create_user(username=name, role=Role.USER, password=None)
    user.email = address
    return user


def _free_name(wanted: str) -> str:
    """A name proves nothing, so one that is taken gets a number."""
    words = re.findall(r"[\w.@+-]+", User.normalize_username(wanted))
    stem = "-".join(words)[:LONGEST_NAME] or "user"
    names = chain([stem], (f"{stem}{number}" for number in count(2)))
    return next(n for n in names if not User.objects.filter(folded_name=User.fold(n)).exists())


def _issuer_tag() -> str:
    return f"{hashlib.sha256(settings.NAVI_OIDC_ISSUER.encode()).hexdigest()[:12]}:"
