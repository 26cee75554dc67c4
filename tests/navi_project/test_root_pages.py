import pytest


@pytest.mark.parametrize("path", ["/", "/app"])
def test_the_obvious_addresses_lead_to_the_app(client, path):
    assert client.get(path).url == "/app/"


def test_the_favicon_is_an_image(client):
    response = client.head("/favicon.ico", follow=True)
    assert (response.status_code, response["Content-Type"]) == (200, "image/png")
