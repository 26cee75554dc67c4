from importlib import import_module

from django.apps import AppConfig
from django.core import checks
from django.utils.module_loading import import_string


class SessionsConfig(AppConfig):
    name = "sessions_app"
    verbose_name = "Accounts and sessions"

    def ready(self) -> None:
        import_module("sessions_app.connections.connections")  # for its receivers
        import_module("sessions_app.accounts.second_factor")
        import_module("sessions_app.accounts.sign_on")
        import_module("sessions_app.connections.sign_ins")
        import_module("sessions_app.workspaces.chat_accounts")
        import_module("sessions_app.files.storage")
        import_module("sessions_app.accounts.sign_ins")
        import_module("sessions_app.on_call.rota")
        checks.register(import_string("sessions_app.providers.catalogue.check_profiles"))
