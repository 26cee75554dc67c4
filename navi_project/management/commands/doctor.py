from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from navi_project.management.terminal import inert
from navi_project.operations import diagnosis


# Not a NaviCommand, which would migrate, and stop at the very faults that this one reports.
class Command(BaseCommand):
    help = "Check this installation, and say what to do about each fault."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--skip-model", action="store_true", help="spend no tokens")

    def handle(self, *args: Any, skip_model: bool, **options: Any) -> None:
        failed = []
        for finding in diagnosis.examine(with_model=not skip_model):
            mark = self.style.SUCCESS("ok  ") if finding.ok else self.style.ERROR("FAIL")
            self.stdout.write(f"{mark}  {finding.subject:<16}  {inert(finding.detail)}")
            if not finding.ok:
                failed.append(finding.subject)
                self.stdout.write(f"{'':24}{finding.remedy}")
        if failed:
            raise CommandError(f"Failed: {', '.join(dict.fromkeys(failed))}.")
