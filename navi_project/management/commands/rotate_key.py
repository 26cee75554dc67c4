from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from navi_project.server.startup import NaviCommand
from navi_project.settings import data_folder
from sessions_app.accounts import keys
from sessions_app.encryption import secret_keys
from sessions_app.queue import worker


class Command(NaviCommand):
    help = "Encrypt every stored secret under a new key."

    def handle(self, *args: Any, **options: Any) -> None:
        if settings.NAVI_KEY_FILE:
            self._replace_generated_key(settings.NAVI_KEY_FILE)
        elif settings.SECRET_KEY_FALLBACKS:
            self.stdout.write(
                f"{keys.encrypt_anew():,} secrets are now encrypted under SECRET_KEY. "
                "Remove SECRET_KEY_FALLBACKS, and restart each process."
            )
        else:
            raise CommandError(
                "First set SECRET_KEY to a new key and SECRET_KEY_FALLBACKS to the old one, "
                "and restart each process."
            )

    def _replace_generated_key(self, file: Path) -> None:
        if worker.alive().exists():
            raise CommandError("Stop navi first: it could not read what the new key encrypts.")
        new, old = data_folder.new_key(), secret_keys()
        # The file holds both keys meanwhile, so that a crash leaves every secret readable.
        data_folder.replace_keys(file, [new, *old])
        settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = new, old
        count = keys.encrypt_anew()
        data_folder.replace_keys(file, [new])
        self.stdout.write(
            f"{count:,} secrets are now encrypted under the new key in {file}. "
            "Back it up, and start navi."
        )
