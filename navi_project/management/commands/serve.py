from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.urls import reverse

from navi_project.server.web_server import Server  # isort: skip
from navi_project.asgi import application
from navi_project.server import process
from navi_project.server.celery_worker import EmbeddedWorker
from navi_project.server.startup import NaviCommand
from sessions_app.accounts import first_run


class Command(NaviCommand):
    help = "Migrate and serve. Without REDIS_URL, run the worker too."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        shown_host = f"[{host}]" if ":" in host else host.replace("0.0.0.0", "127.0.0.1")
        process.tune()
        settings.ALLOWED_HOSTS.append(shown_host)
        worker = None if settings.REDIS_URL else EmbeddedWorker()
        banner = self.banner()

        def on_listening(bound_port: int) -> None:
            if worker:
                worker.start()
            url = settings.NAVI_PUBLIC_URL or f"http://{shown_host}:{bound_port}"
            self.stdout.write(banner.format(url=url))
            self.stdout.flush()

        server = Server(application, host=host, port=port, on_listening=on_listening)
        server.run()
        if server.error:
            raise CommandError(server.error)
        if worker:
            worker.exit()

    def banner(self) -> str:
        lines = ["navi is serving at {url}/app/"]
        if not settings.NAVI_MODEL:
            lines.append("NAVI_MODEL is not set, so events that need a model will be held.")
        if token := first_run.issue_token():
            lines.append("There is no account yet. This link works once, and creates the admin:")
            lines.append(f"  {{url}}{reverse('first-run')}?token={token}")
        return "\n".join(lines)
