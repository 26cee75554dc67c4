"""What follows a sign-in or a new password, whichever form or command made it."""

from datetime import timedelta
from typing import Any

from allauth.account.authentication import get_authentication_records
from django.contrib.auth import signals
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from sessions_app.models import User
from sessions_app.notifications import devices
from sessions_app.workspaces import audit, doors

# Anyone can fail to sign in, and must not be able to fill the trail that way.
ONE_FAILURE_IN = timedelta(minutes=1)


@receiver(signals.user_logged_in)
def signed_in(request: HttpRequest, user: User, **kwargs: Any) -> None:
    steps = {step["method"]: step for step in get_authentication_records(request, user)}
    audit.record_for_person(
        user,
        "account.signed_in",
        user,
        by=user,
        method="sign_on" if "socialaccount" in steps else "password",
        second_factor=steps.get("mfa", {}).get("type"),
    )


@receiver(signals.user_logged_out)
def signed_out(user: User | None, **kwargs: Any) -> None:
    if user:
        audit.record_for_person(user, "account.signed_out", user, by=user)


@receiver(signals.user_login_failed)
def failed(credentials: dict[str, Any], request: HttpRequest | None = None, **kwargs: Any) -> None:
    """An unknown name is not kept, since it is often a password in the wrong field."""
    user = User.objects.filter(folded_name=User.fold(credentials.get("username") or "")).first()
    if user is None:
        return
    action, lately = "account.sign_in_failed", timezone.now() - ONE_FAILURE_IN
    last = user.workspace.audit_entries.filter(action=action).order_by("-id").first()
    if last is None or last.created_at < lately:
        address = request.META.get("REMOTE_ADDR") if request else None
        audit.record(user.workspace, action, user, address=address)


@receiver(post_save, sender=User)
def password_changed(instance: User, created: bool, **kwargs: Any) -> None:
    # Django holds a new password here until it is saved, but not one that it only hashes anew.
    if not created and getattr(instance, "_password", None) is not None:
        audit.record_for_person(instance, "account.password_changed", instance)
        # The account page knows which device it is on, and spares that one.
        if doors.current().via != doors.Via.APP:
            devices.remove_after_reset(user=instance)
