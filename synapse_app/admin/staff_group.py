"""The group that ships with navi, for people who look after regular users."""

from typing import Any

from django.apps import AppConfig
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission
from django.db.models.signals import post_migrate
from django.dispatch import receiver

NAME = "Staff"
PERMISSIONS = (
    "view_usersettings",
    "change_usersettings",
    "view_instructionversion",
    "view_target",
    "add_target",
    "change_target",
    "delete_target",
    "view_refusedrequest",
)


@receiver(post_migrate)
def create(app_config: AppConfig, **kwargs: Any) -> None:
    """A group that exists is left alone, so an upgrade does not undo a superuser's changes."""
    if app_config.label != "synapse_app":
        return
    # Django's own receiver, which would make them, comes after this one.
    create_permissions(app_config, **kwargs)
    permissions = Permission.objects.filter(
        content_type__app_label=app_config.label, codename__in=PERMISSIONS
    )
    group, created = Group.objects.get_or_create(name=NAME)
    if created:
        group.permissions.set(permissions)
