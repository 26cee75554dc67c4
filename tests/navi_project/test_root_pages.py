from pathlib import Path

import pytest
from django.contrib.staticfiles import finders


@pytest.mark.parametrize("path", ["/", "/app"])
def test_the_obvious_addresses_lead_to_the_app(client, path):
    assert client.get(path).url == "/app/"


def test_the_favicon_is_an_image(client):
    url = client.head("/favicon.ico").url
    assert Path(finders.find(url.removeprefix("/static/"))).read_bytes().startswith(b"\x89PNG")
