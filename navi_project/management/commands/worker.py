from typing import Any

from django.core.management import BaseCommand

from navi_project.server.celery_worker import SeparateWorker


class Command(BaseCommand):
    help = "Run a Celery worker, as `celery -A navi_project worker` does. Any number may run."

    def handle(self, *args: Any, **options: Any) -> None:
        SeparateWorker().start()
