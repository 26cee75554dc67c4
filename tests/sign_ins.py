"""What an owner and their browser do to sign a connection in."""

import httpx2
from django.test import Client

from tests.rest import client_of
from tests.stack import PLAIN_HTTP


def consent(owner, connection):
    """Returns the address to which the service then sends the browser."""
    api = client_of(owner, connection.workspace)
    started = api.post(f"/connections/{connection.pk}/authorize")
    assert started.status_code == 200, started.content
    return httpx2.get(started.json()["url"], **PLAIN_HTTP).headers["Location"]


def sign_in(owner, connection):
    page = Client().get(consent(owner, connection))
    assert page.status_code == 200, page.text


def shown(owner, connection):
    return client_of(owner, connection.workspace).get(f"/connections/{connection.pk}").json()
