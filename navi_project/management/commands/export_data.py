import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from navi_project.management import choosing
from navi_project.server.startup import NaviCommand
from sessions_app.models import Membership
from synapse_app.export import Export


class Command(NaviCommand):
    help = "Write all events, sessions, notes and files to a ZIP. It holds no secret."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("file", type=Path, help="the ZIP to write, or to replace")
        choosing.add_option(parser)

    def handle(self, *args: Any, name: str, file: Path, workspace: str, **options: Any) -> None:
        chosen = choosing.workspace_of(name, workspace, role=Membership.Role.OWNER)
        if file.exists() and not file.is_file():
            raise CommandError(f"{file} is not a file. Name the ZIP to write.")
        try:
            # Under another name until it is whole, so that half a ZIP never replaces a good one.
            with tempfile.TemporaryDirectory(dir=file.parent, prefix=".export-") as folder:
                unfinished = Path(folder, "export.zip")
                unfinished.touch(mode=0o600)
                with unfinished.open("wb") as opened:
                    opened.writelines(export := Export(chosen))
                unfinished.replace(file)
        except OSError as error:
            raise CommandError(f"{file} could not be written: {error.strerror}.") from None
        self.stdout.write(f"Wrote {file}:")
        for table, count in sorted(export.counts.items()):
            if count:
                self.stdout.write(f"{count:>9,} {table.replace('_', ' ')}")
        if export.unread:
            ids, why = ", ".join(map(str, export.unread)), next(iter(export.unread.values()))
            raise CommandError(f"The ZIP lacks the bytes of these files: {ids}. {why}")
