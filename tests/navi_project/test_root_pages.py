import pytest


@pytest.mark.parametrize("path", ["/", "/app"])
def test_the_obvious_addresses_lead_to_the_app(client, path):
    assert client.get(path).url == "/app/"
