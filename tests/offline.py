"""Keeps a test that sends arbitrary input from reaching anything but its own servers."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from django.db import connection

from agents.readers import bounded


@contextmanager
def offline(*urls):
    """Only these URLs and the database can be reached, and only navi's file reader started."""
    allowed = {(parts.hostname, parts.port) for parts in map(urlsplit, urls)}
    database = connection.settings_dict
    known = allowed | {(database["HOST"], int(database["PORT"] or 5432))}
    real_lookup, real_connect = socket.getaddrinfo, socket.socket.connect
    real_start = subprocess.Popen.__init__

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

    def start(self, command, *args, **kwargs):
        is_reader = command[:3] == [sys.executable, "-m", bounded.__name__]
        (real_start if is_reader else refuse)(self, command, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", lookup)
        patch.setattr(socket.socket, "connect", connect)
        patch.setattr(socket.socket, "connect_ex", refuse)
        patch.setattr(subprocess.Popen, "__init__", start)
        yield
