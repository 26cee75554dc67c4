"""Second factors and sign-on links. allauth's own admin would show their secrets."""

from importlib import import_module
from typing import Any

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.apps import apps
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from sessions_app.accounts import second_factor, sign_on
from sessions_app.admin.access import OwnedAdmin
from sessions_app.admin.writes import DeletesProperly

for app in map(apps.get_app_config, ("account", "mfa", "socialaccount")):
    import_module(f"{app.name}.admin")
    admin.site.unregister([*filter(admin.site.is_registered, app.get_models())])


@admin.register(Authenticator)
class SecondFactorAdmin(DeletesProperly, OwnedAdmin):
    """Deleting one lets in someone who has lost both their phone and their recovery codes."""

    owner = "user__workspace"
    offers = ("view", "delete")
    consequence = "its recovery codes go too, and its owner signs in without a code."
    list_display = fields = ("user", "created_at", "last_used_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(type=second_factor.APP)

    def remove(self, obj: Authenticator) -> None:
        second_factor.reset(user=obj.user)


@admin.register(SocialAccount)
class SignOnAdmin(DeletesProperly, OwnedAdmin):
    owner = "user__workspace"
    offers = ("view", "delete")
    consequence = "the account stays, and is no longer linked to this person at the provider."
    list_display = fields = ("user", "uid", "date_joined", "last_login")

    def remove(self, obj: SocialAccount) -> None:
        sign_on.unlink(link=obj)
