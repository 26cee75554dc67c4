"""Keeps a test that sends arbitrary input from reaching anything but its own servers."""

import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from django.db import connection


@contextmanager
def offline(*urls):
    """No program is started, and only these URLs and the database can be found or reached."""
    allowed = {(parts.hostname, parts.port) for parts in map(urlsplit, urls)}
    database = connection.settings_dict
    known = allowed | {(database["HOST"], int(database["PORT"] or 5432))}
    real_lookup, real_connect = socket.getaddrinfo, socket.socket.connect

    def lookup(host, port, *args, **kwargs):
        if (host, int(port or 0)) not in known:
            raise socket.gaierror(socket.EAI_NONAME, "The test is offline")
        return real_lookup(host, port, *args, **kwargs)

    def connect(self, address):
        if address not in allowed:
            raise ConnectionRefusedError("The test is offline")
        return real_connect(self, address)

    def refuse(*args, **kwargs):
        raise PermissionError("The test is offline")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", lookup)
        patch.setattr(socket.socket, "connect", connect)
        patch.setattr(socket.socket, "connect_ex", refuse)
        patch.setattr(subprocess.Popen, "__init__", refuse)
        yield
