"""How a command reaches the running server."""

import httpx2
from django.conf import settings

from agents.network import tls

DEFAULT_URL = "http://127.0.0.1:8000"


def url() -> str:
    return str(settings.NAVI_PUBLIC_URL or DEFAULT_URL)


def client() -> httpx2.Client:
    """It honours SSL_CERT_FILE, but not a proxy that is meant for the way out."""
    return httpx2.Client(timeout=15, trust_env=False, verify=tls.context())
