import pytest
from asgiref.sync import async_to_sync


@pytest.mark.parametrize("path", ["/app/login", "/admin/login/", "/nowhere"])
def test_every_response_forbids_inline_and_foreign_code(db, client, path):
    policy = client.get(path)["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_the_policy_is_sent_under_asgi_too(async_client):
    response = async_to_sync(async_client.get)("/")
    assert "default-src 'self'" in response["Content-Security-Policy"]
