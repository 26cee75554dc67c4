from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand
from rich.console import Console

from navi_project.demo import show


class Command(BaseCommand):
    help = "Start navi on throw-away data, send it sample events and print what became of each."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--exit", action="store_true", help="Stop after the sample events.")
        parser.add_argument("--port", type=int, help="By default 8000, or any free one if taken.")

    def handle(self, *args: Any, exit: bool, port: int | None, **options: Any) -> None:
        console = Console(markup=False, highlight=False, emoji=False)
        show.run(console, port=port, keep_serving=not exit)
