"""Keeps a test that sends arbitrary input from reaching anything but its own servers."""

import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from django.db import connection


@contextmanager
def offline(*urls):
    """No name is looked up, no program is started, and only these URLs can be connected to."""
    allowed = {(parts.hostname, parts.port) for parts in map(urlsplit, urls)}
    hosts = {host for host, _ in allowed} | {connection.settings_dict["HOST"]} - {""}
    real_lookup, real_connect = socket.getaddrinfo, socket.socket.connect

    def lookup(host, *args, **kwargs):
        if host not in hosts:
            raise socket.gaierror(socket.EAI_NONAME, "The test is offline")
        return real_lookup(host, *args, **kwargs)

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
