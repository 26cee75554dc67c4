"""The floor of the ack: daphne, and one durable ORM insert. Run with a folder and a port."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import django
from daphne.server import Server
from django.conf import settings
from django.db import connection, models

folder, port = sys.argv[1:]
OPTIONS = {
    "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    "transaction_mode": "IMMEDIATE",
}
DATABASE = {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/floor", "OPTIONS": OPTIONS}
settings.configure(DATABASES={"default": DATABASE})
django.setup()
writer = ThreadPoolExecutor(1)


class Row(models.Model):  # noqa: DJ008
    body = models.BinaryField()

    class Meta:
        app_label = "floor"


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    message = await receive()
    await asyncio.wrap_future(writer.submit(Row.objects.create, body=message["body"]))
    headers = [(b"content-length", b"2")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": b"{}"})


with connection.schema_editor() as editor:
    editor.create_model(Row)
Server(application, endpoints=[f"tcp:port={port}:interface=127.0.0.1"]).run()
