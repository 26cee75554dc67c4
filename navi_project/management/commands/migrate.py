from typing import Any

from django.core.management.commands import migrate
from django.db import connections

from navi_project.server import fresh_database


class Command(migrate.Command):
    """Django's own, with a short cut for a database that is empty."""

    def handle(self, *args: Any, **options: Any) -> None:
        connection = connections[options["database"]]
        special = any(options[name] for name in ("app_label", "plan", "check_unapplied", "fake"))
        if not special and not connection.introspection.table_names():
            fresh_database.create(connection)
            if options["verbosity"]:
                self.stdout.write("The database was empty, and now has every table.")
        super().handle(*args, **options)
