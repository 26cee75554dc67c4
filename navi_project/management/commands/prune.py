from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from navi_project.operations import retention
from navi_project.server.startup import NaviCommand


class Command(NaviCommand):
    help = "Delete old history. Unfinished work, chats, pinned cases and dedupe keys stay."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--days", type=int, default=90, help="days to keep (default: 90)")
        parser.add_argument("--dry-run", action="store_true", help="count, and delete nothing")

    def handle(self, *args: Any, days: int, dry_run: bool, **options: Any) -> None:
        if not 0 <= days <= retention.MOST_DAYS:
            raise CommandError(f"--days is a number from 0 to {retention.MOST_DAYS}.")
        if dry_run:
            counts = {kind: rows.count() for kind, rows in retention.expired(days=days).items()}
        else:
            counts = retention.prune(days=days)
        self.stdout.write("Would delete:" if dry_run else "Deleted:")
        for kind, count in counts.items():
            self.stdout.write(f"{count:>9,} {kind}")
