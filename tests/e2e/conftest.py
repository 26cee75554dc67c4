import pytest

from sessions_app.accounts import accounts


@pytest.fixture
def as_admin(live, admin):
    with live.client(accounts.create_token(user=admin)) as client:
        yield client


@pytest.fixture
def as_user(live, user):
    with live.client(accounts.create_token(user=user)) as client:
        yield client
